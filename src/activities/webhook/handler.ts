import { hasFinalizer, idOf, isDeleting, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { wiringStatus } from '../../operations/webhook/rules/status.js';
import {
  wiringKeys,
  wiringKind,
  type WebhookWiring,
  type WiringPlan,
} from '../../operations/webhook/rules/types.js';
import { namesOf, wiringInputs, wiringRefOf } from '../../operations/webhook/rules/wiring.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import { expiriesIn } from '../runner/expiry.js';
import type { Finding, OperationHandler } from '../../engine/handler.js';
import { hasStopped, retainedIn, tasksFor, warningsFor, whyRunWiring } from './assess.js';
import { nextDue } from './certificates.js';
import { isInTheWay } from './free.js';
import { readWiring, survey, type Clusters } from './survey.js';
import { isStillNeeded } from './unwire.js';
import { asWiring } from './write.js';

/** Returns undefined if the CRD is not installed, or Pawl has only Lifecycle Manager's rights. */
export async function listWirings(client: KubeClient): Promise<ObjectRef[] | undefined> {
  const wirings = await client
    .list(wiringKind, { metadataOnly: true })
    .catch((error: unknown) => (isForbidden(error) ? undefined : ignoreAbsent(error)));
  return wirings?.map(wiringRefOf);
}

function unwirePlan(wiring: WebhookWiring | undefined): WiringPlan {
  const isHeldUp = !!wiring && hasFinalizer(wiring, wiringKeys.finalizer);
  const inputs = wiring ? wiringInputs(wiring) : '';
  return { operation: 'Unwire', inputs, tasks: isHeldUp ? ['finalizer'] : [], warnings: [] };
}

async function wirePlan(clusters: Clusters, wiring: WebhookWiring): Promise<WiringPlan> {
  const found = await survey(clusters, wiring);
  const now = new Date();
  const warnings = await warningsFor(found);
  const dueAt = nextDue(found, now).toISOString();
  const { configuration, servingSecret } = namesOf(wiring);
  const tasks = tasksFor(found, now);
  if (!tasks.includes('backend') && !isDeleting(wiring) && (await hasStopped(clusters, found)))
    tasks.push('recovery');
  return {
    operation: isDeleting(wiring) ? 'Unwire' : 'Wire',
    heldUpBy: isDeleting(wiring) ? retainedIn(found).join('; ') : undefined,
    inputs: wiringInputs(wiring),
    generation: wiring.metadata.generation,
    tasks,
    warnings,
    dueAt,
    details: {
      ...(wiring.spec.rules && { Configuration: configuration }),
      'Serving Secret': servingSecret,
      'Next renewal': dueAt,
      ...(warnings.length > 0 && { Warnings: warnings.join('; ') }),
    },
  };
}

async function planFor(clusters: Clusters, wiring: WebhookWiring | undefined): Promise<WiringPlan> {
  if (!wiring) return unwirePlan(wiring);
  const operation = isDeleting(wiring) ? 'Unwire' : 'Wire';
  // If this read fails, a later one meets the same failure and knows what it means.
  if (await isInTheWay(clusters, wiring).catch(() => false))
    return { operation, inputs: wiringInputs(wiring), tasks: ['free'], warnings: [], unannotated: true };
  if (operation === 'Wire') return wirePlan(clusters, wiring);
  const plan = (await isStillNeeded(clusters, wiring)) && (await wirePlan(clusters, wiring));
  return plan && plan.heldUpBy ? plan : unwirePlan(wiring);
}

export function createWiringHandler(clusters: Clusters): OperationHandler<WebhookWiring, WiringPlan> {
  const { controlPlane } = clusters;

  async function findingsFor(ref: ObjectRef): Promise<Finding[]> {
    const reason = await whyRunWiring(clusters, ref, { withBackend: true });
    return reason ? [{ ref, reason }] : [];
  }

  return {
    home: controlPlane,
    read: (ref) => readWiring(controlPlane, ref),
    certificateExpiries(wiring) {
      const { namespace, authoritySecret, servingSecret } = namesOf(wiring);
      return [authoritySecret, servingSecret].map(async (name) =>
        expiriesIn(await controlPlane.get<Secret>(idOf(kinds.Secret, name, namespace))),
      );
    },
    plan: (_ref, wiring) => planFor(clusters, wiring),
    async report(wiring, report) {
      const status = wiringStatus(wiring, report, new Date());
      if (digestOf(status) === digestOf(wiring.status)) return;
      const object = { ...idOf(wiringKind, wiring.metadata.name, wiring.metadata.namespace), status };
      await controlPlane.apply(object, { ...asWiring, subresource: 'status' }).catch(ignoreAbsent);
    },
    sweep: {
      list: async () => (await listWirings(controlPlane)) ?? [],
      probe: async (refs) => (await mapLimited(refs, 8, findingsFor)).flat(),
    },
  };
}
