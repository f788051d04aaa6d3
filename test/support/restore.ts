// Backs up and restores one cluster. The API servers share one etcd, so a backup is the keys under a prefix.
import { kinds } from '../../src/lib/kube/objects.js';
import type { Cluster } from '../../src/sandbox/servers/cluster.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');

async function call({ etcd }: World, method: string, body: object) {
  const response = await fetch(`${etcd.url}/v3/kv/${method}`, { method: 'POST', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`etcd answered ${response.status}: ${await response.text()}`);
  return response.json();
}

/** Values by key, both in base64. */
async function readAll(world: World, { name }: Cluster): Promise<Map<string, string>> {
  // '0' is the character after '/'.
  const { kvs } = await call(world, 'range', { key: base64(`/${name}/`), range_end: base64(`/${name}0`) });
  return new Map(kvs.map(({ key, value }) => [key, value]));
}

/** An API server takes a moment to serve a CRD that has come back. */
async function servesItsCrds({ client }: Cluster) {
  for (const { spec, status, metadata } of await client.list(kinds.CustomResourceDefinition)) {
    const version = spec.versions.find(({ served }) => served);
    if (!version || !status?.acceptedNames?.plural || metadata.deletionTimestamp) continue;
    await client.request({ path: `/apis/${spec.group}/${version.name}/${spec.names.plural}?limit=1` });
  }
}

/**
 * `restore` puts every object back as it is now, with its UID, status and managedFields, and takes away those
 * made since. No finalizer or webhook runs. Resource versions keep rising, as after `etcdutl snapshot restore
 * --bump-revision`, so caches and watches follow. It can be called more than once.
 */
export async function snapshot(world: World, cluster: Cluster) {
  const saved = await readAll(world, cluster);
  return {
    async restore() {
      // No client may see a cluster that is half restored.
      cluster.pause();
      try {
        const live = await readAll(world, cluster);
        for (const key of live.keys()) if (!saved.has(key)) await call(world, 'deleterange', { key });
        for (const [key, value] of saved)
          if (live.get(key) !== value) await call(world, 'put', { key, value });
      } finally {
        cluster.resume();
      }
      await eventually(() => servesItsCrds(cluster), { intervalMs: 50 });
    },
  };
}

export type Snapshot = Awaited<ReturnType<typeof snapshot>>;
