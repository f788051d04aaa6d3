import { holdOf } from '../../engine/annotations.js';
import { messageOf } from '../../lib/errors.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { stopReasonOf } from '../../operations/shoot/rules/decide.js';
import { isWorkerless } from '../../operations/shoot/rules/names.js';
import type { Seed } from '../../operations/shoot/rules/types.js';
import type { OperationContext } from './context.js';
import type { ShootDependencies } from './dependencies.js';

/** Does for a running shoot's nodes what cannot wait for its next reconciliation. A failure is only logged. */
export async function tendNodes(
  { seedSide, settings, log }: ShootDependencies,
  { shoot, description }: OperationContext,
  seed: Seed,
): Promise<void> {
  if (isWorkerless(shoot) || isDeleting(shoot)) return;
  if (holdOf(shoot) || stopReasonOf(shoot, seed, settings.rules)) return;
  const fields = { shoot: `${description.namespace}/${description.name}` };
  const failed = (what: string) => (error: unknown) => log.warn({ ...fields, error: messageOf(error) }, what);
  await seedSide.nodes.answerRequests(description).then((decisions) => {
    for (const { type, message, ...request } of decisions)
      log.info(
        { ...fields, ...request, verdict: type, reason: message },
        "answered a node's certificate request",
      );
  }, failed("could not answer nodes' certificate requests"));
  await seedSide.nodes
    .syncEndpoints(description)
    .catch(failed("could not update the kubernetes Service's endpoints"));
}
