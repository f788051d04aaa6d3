// What a node does for etcd's pod beyond running it: it provides the claimed volume and runs init containers.
import { existsSync } from 'node:fs';
import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { idOf } from '../../lib/kube/objects.js';
import { etcdEnv, findTool } from '../host/binaries.js';
import { startChild } from '../host/child.js';
import type { PodContext } from '../kubelet/types.js';
import { pawlBin } from '../pawl-process.js';
import type { Sandbox } from '../types.js';
import { preparePod, type Place } from './pod-setup.js';

const claimKind = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };

/** Empties a volume whose claim has been replaced. */
export async function provideVolumes({ client, pod, workload }: PodContext, root: string): Promise<void> {
  for (const { name, mountPath } of pod.containers[0]?.volumeMounts ?? []) {
    const source = pod.volumes?.find((volume) => volume.name === name)?.persistentVolumeClaim;
    const { claimName } = (source ?? {}) as { claimName?: string };
    if (!claimName) continue;
    const claim = await client.get(idOf(claimKind, claimName, workload.metadata.namespace));
    if (!claim) throw new Error(`persistentvolumeclaim "${claimName}" not found`);
    const marker = join(root, `${name}.claim`);
    if (existsSync(marker) && (await readFile(marker, 'utf8')) !== claim.metadata.uid)
      await rm(join(root, mountPath), { recursive: true, force: true });
    await mkdir(root, { recursive: true });
    await writeFile(marker, claim.metadata.uid ?? '');
  }
}

async function findEtcdctl(sandbox: Sandbox): Promise<string> {
  const beside = join(dirname(sandbox.binaries.etcd), 'etcdctl');
  return existsSync(beside) ? beside : findTool('etcdctl', sandbox);
}

/** Runs the containers of a restore, one after the other. */
export async function runInitContainers(
  sandbox: Sandbox,
  context: PodContext,
  { place, root, logFile }: { place: Place; root: string; logFile: string },
): Promise<void> {
  for (const container of context.pod.initContainers ?? []) {
    const args = await preparePod(context, container, place, root);
    const program =
      container.command?.[0] === 'pawl'
        ? { command: process.execPath, args: [pawlBin, ...args] }
        : { command: await findEtcdctl(sandbox), args };
    const child = startChild({ ...program, name: container.name, env: etcdEnv, logFile });
    await child.waitUntil(async () => !child.isRunning(), { signal: context.signal, ms: Infinity });
    if ((await child.exited).code !== 0) throw child.failure('failed');
  }
  const mounts = context.pod.initContainers?.flatMap(({ volumeMounts = [] }) => volumeMounts) ?? [];
  for (const { name, mountPath } of mounts) {
    if (context.pod.volumes?.some((volume) => volume.name === name && volume.emptyDir))
      await rm(join(root, mountPath), { recursive: true, force: true });
  }
}
