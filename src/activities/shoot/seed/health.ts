import type { Unready, Workload } from '../../../lib/kube/health/types.js';
import { kinds } from '../../../lib/kube/objects.js';
import { isWorkerless } from '../../../operations/shoot/rules/control-plane/description.js';
import {
  controlPlaneHealth,
  factsOf,
  nodeHealth,
  withExtensionReports,
  type Node,
} from '../../../operations/shoot/rules/control-plane/health.js';
import type { ExtensionObject } from '../../../operations/shoot/rules/extensions/protocol.js';
import { extensionKinds } from '../../../operations/shoot/rules/extensions/targets.js';
import { ApiError } from '../../../lib/kube/errors.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { judgeWorkload } from '../../../lib/kube/health/read-pods.js';
import { listServed } from '../../../lib/kube/client.js';
import type { HealthFact, ShootAccess, ShootDescription } from './types.js';

const probeTimeoutMs = 5_000;
const apiServerFact = factsOf('APIServerAvailable');
const unknownNodes = (cause: string): HealthFact =>
  factsOf('EveryNodeReady')('Unknown', 'ConditionCheckError', cause);

/** Rethrows all but a PawlError, because a cancellation or a bug in Pawl says nothing about the shoot. */
function causeOf(error: unknown): string {
  if (!(error instanceof PawlError)) throw error;
  return messageOf(error);
}

async function probeShoot(access: ShootAccess, shoot: ShootDescription): Promise<HealthFact[]> {
  let client: KubeClient | undefined;
  try {
    client = await access.connect(shoot);
    await client.request({ path: '/healthz', timeoutMs: probeTimeoutMs });
  } catch (error) {
    const reason = !client
      ? 'APIServerDown'
      : error instanceof ApiError
        ? 'HealthzRequestError'
        : 'HealthzRequestFailed';
    const down = apiServerFact('False', reason, causeOf(error));
    return isWorkerless(shoot) ? [down] : [down, unknownNodes('The API server is not available.')];
  }
  const up = apiServerFact('True', 'HealthzRequestSucceeded', 'The API server answers on /healthz.');
  if (isWorkerless(shoot)) return [up];
  const nodes = await client.list<Node>(kinds.Node).then(
    (listed) => nodeHealth(shoot, listed),
    (error: unknown) => unknownNodes(causeOf(error)),
  );
  return [up, nodes];
}

export async function checkHealth(
  seed: KubeClient,
  access: ShootAccess,
  shoot: ShootDescription,
): Promise<HealthFact[]> {
  const here = { namespace: shoot.technicalId };
  const reporters = isWorkerless(shoot)
    ? [extensionKinds.DNSRecord, extensionKinds.Extension]
    : Object.values(extensionKinds);
  const [probed, workloads, extensions] = await Promise.all([
    probeShoot(access, shoot),
    Promise.all([kinds.Deployment, kinds.StatefulSet].map((kind) => seed.list<Workload>(kind, here))),
    Promise.all(reporters.map((kind) => listServed<ExtensionObject>(seed, kind, here))),
  ]);
  const judge = async (each: Workload): Promise<[Workload, Unready | undefined]> => [
    each,
    await judgeWorkload(seed, each),
  ];
  const judged = await Promise.all(workloads.flat().map(judge));
  return probed
    .toSpliced(1, 0, controlPlaneHealth(shoot, judged))
    .map((fact) => withExtensionReports(fact, extensions.flat()));
}
