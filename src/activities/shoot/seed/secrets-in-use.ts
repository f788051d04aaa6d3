import type { Workload } from '../../../lib/kube/health/types.js';
import { kinds } from '../../../lib/kube/objects.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { listServed } from '../../../lib/kube/client.js';

/** On a Secret with a fixed name: the generated Secrets that it was made from. */
export const madeFromKeys = {
  certificate: 'pawl.dev/client-certificate',
  signer: 'pawl.dev/client-ca',
} as const;

const podSources = [
  kinds.Deployment,
  kinds.StatefulSet,
  kinds.ReplicaSet,
  kinds.DaemonSet,
  { apiVersion: 'batch/v1', kind: 'CronJob' },
  kinds.Job,
  kinds.Pod,
];

const stringsIn = (value: unknown): string[] =>
  typeof value === 'string' ? [value] : Object.values(value ?? {}).flatMap(stringsIn);

/**
 * Collects every string in the namespace's workload specs, extensions' included, as possible Secret names.
 * Hashed names do not occur by chance, and this way no kind of reference to a Secret is missed.
 */
export async function namesInUse(seed: KubeClient, namespace: string): Promise<string[]> {
  const workloads = await Promise.all(
    podSources.map((kind) => listServed<Workload>(seed, kind, { namespace })),
  );
  const secrets = await seed.list(kinds.Secret, { namespace, metadataOnly: true });
  return [
    ...workloads
      .flat()
      .filter((workload) => workload.kind !== kinds.ReplicaSet.kind || replicasOf(workload) > 0)
      .flatMap(({ spec }) => stringsIn(spec)),
    ...secrets.flatMap(({ metadata }) =>
      Object.values(madeFromKeys).flatMap((key) => metadata.annotations?.[key] ?? []),
    ),
  ];
}
