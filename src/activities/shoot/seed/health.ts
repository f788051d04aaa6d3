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
import {
  joinedNodeFault,
  systemComponentsHealth,
  systemWorkloadIdsOf,
} from '../../../operations/shoot/rules/nodes/health.js';
import { joinSettingsId, type JoinConfigMap } from '../../../operations/shoot/rules/nodes/machines.js';
import { ApiError } from '../../../lib/kube/errors.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { judgeWorkload } from '../../../lib/kube/health/read-pods.js';
import { listServed } from '../../../lib/kube/client.js';
import { listMachines } from './joined-nodes.js';
import type { HealthFact, ShootAccess, ShootDescription } from './types.js';

const probeTimeoutMs = 5_000;
const apiServerFact = factsOf('APIServerAvailable');
const unknown = (type: string, cause: string): HealthFact =>
  factsOf(type)('Unknown', 'ConditionCheckError', cause);

async function checkNodes(client: KubeClient, shoot: ShootDescription): Promise<HealthFact> {
  const [nodes, records] = await Promise.all([client.list<Node>(kinds.Node), listMachines(client)]);
  const settings = records.length > 0 ? await client.get<JoinConfigMap>(joinSettingsId) : undefined;
  const machines = records.map(({ data }) => data);
  return joinedNodeFault(shoot, nodes, machines, settings?.data?.trust) ?? nodeHealth(shoot, nodes);
}

const judgeEach = (client: KubeClient, workloads: Workload[]): Promise<[Workload, Unready | undefined][]> =>
  Promise.all(workloads.map(async (each) => [each, await judgeWorkload(client, each)]));

async function checkSystemComponents(client: KubeClient, shoot: ShootDescription): Promise<HealthFact> {
  const workloads = await Promise.all(systemWorkloadIdsOf(shoot).map((id) => client.get<Workload>(id)));
  return systemComponentsHealth(
    shoot,
    await judgeEach(
      client,
      workloads.filter((each) => !!each),
    ),
  );
}

const dataPlaneChecks = Object.entries({
  EveryNodeReady: checkNodes,
  SystemComponentsHealthy: checkSystemComponents,
});

/** Rethrows all but a PawlError, because a cancellation or a bug in Pawl says nothing about the shoot. */
function causeOf(error: unknown): string {
  if (!(error instanceof PawlError)) throw error;
  return messageOf(error);
}

async function probeShoot(access: ShootAccess, shoot: ShootDescription): Promise<HealthFact[]> {
  const checks = isWorkerless(shoot) ? [] : dataPlaneChecks;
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
    return [down, ...checks.map(([type]) => unknown(type, 'The API server is not available.'))];
  }
  const up = apiServerFact('True', 'HealthzRequestSucceeded', 'The API server answers on /healthz.');
  const facts = checks.map(([type, check]) =>
    check(client, shoot).catch((error: unknown) => unknown(type, causeOf(error))),
  );
  return [up, ...(await Promise.all(facts))];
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
  const judged = await judgeEach(seed, workloads.flat());
  return probed
    .toSpliced(1, 0, controlPlaneHealth(shoot, judged))
    .map((fact) => withExtensionReports(fact, extensions.flat()));
}
