// Lists the control plane once and then follows it, because Lifecycle Manager carries on during a plan.
import { type CachedSource, cachedClient, packed } from '../../../engine/cache/cached-client.js';
import { WatchCache } from '../../../engine/cache/watch-cache.js';
import { kymaKinds, labels } from '../../../operations/kyma/rules/names.js';
import { metadataSourceOf, sourceOf } from '../../../operations/kyma/sources.js';
import { isForbidden } from '../../../lib/kube/errors.js';
import { kinds } from '../../../lib/kube/objects.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { withContext } from '../../../lib/errors.js';

function sourcesIn(scope: string | undefined): CachedSource[] {
  const { Kyma, Manifest, ModuleReleaseMeta, ModuleTemplate } = kymaKinds;
  return [
    ...[Kyma, ModuleReleaseMeta, ModuleTemplate].map((kind) => sourceOf(kind, scope)),
    { kind: Manifest, namespace: scope, keep: packed, indexLabel: labels.kymaName },
    { ...metadataSourceOf(kinds.Secret, scope), indexLabel: labels.kymaName },
    metadataSourceOf(kinds.CustomResourceDefinition),
  ];
}

/** Gives `work` a client that reads from watches. Its signal aborts if one of them is forbidden. */
export async function withWatches<T>(
  live: KubeClient,
  scope: string | undefined,
  work: (cached: KubeClient, signal: AbortSignal) => Promise<T>,
): Promise<T> {
  const stop = new AbortController();
  const [cache, sources] = [new WatchCache(live, stop.signal), sourcesIn(scope)];
  let listed = false;
  // While a watch recovers, reads go to the server. A forbidden one would list the fleet again and again.
  const failed = (error: Error): void => {
    if (!listed || isForbidden(error)) stop.abort(withContext('reading the control plane', error));
  };
  try {
    await Promise.all(sources.map((source) => cache.watch(source, { failed }).synced));
    listed = true;
    return await work(cachedClient(live, cache, sources), stop.signal);
  } finally {
    stop.abort();
  }
}
