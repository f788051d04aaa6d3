import type { Workload } from '../../../lib/kube/health/types.js';
import { kinds } from '../../../lib/kube/objects.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { listServed } from './common.js';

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
 * Every word that could name a Secret which a pod uses or will use, an extension's pods included. Any text
 * in a spec counts: hashed names do not occur by chance, and no way of referring to one is missed.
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
