import { setTimeout as sleep } from 'node:timers/promises';
import { parseJson, toJson } from '../../lib/json.js';
import { isKind, keyOf, withoutManagedFields } from '../../lib/kube/objects.js';
import type {
  Keeping,
  Kind,
  KubeClient,
  KubeObject,
  ListOptions,
  ObjectId,
  ReadOptions,
  Watched,
} from '../../lib/kube/types.js';
import { VersionedCache } from '../../lib/kube/versioned-cache.js';
import type { Source, WatchCache } from './watch-cache.js';

export interface CachedSource extends Source {
  /** Lists by this label use an index. */
  indexLabel?: string;
}

/** A watch usually shows a write within a few milliseconds. After this long the server is asked. */
const catchUpMs = 2000;

/** A `keep` for kinds with many large objects. As bytes they take less memory, and none of the heap. */
export function packed(object: KubeObject): KubeObject {
  const { name, namespace, labels } = object.metadata;
  // Not a Buffer, which would keep alive a slab that it shares with others.
  const json = new TextEncoder().encode(toJson(withoutManagedFields(object)));
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: { name, namespace, labels }, json };
}

const unpacked = (object: KubeObject): KubeObject =>
  object.json instanceof Uint8Array
    ? (parseJson(new TextDecoder().decode(object.json)) as KubeObject)
    : object;

const isSelected = ({ metadata }: KubeObject, options: ListOptions): boolean =>
  (options.namespace ?? metadata.namespace) === metadata.namespace &&
  (options.name ?? metadata.name) === metadata.name &&
  (options.hasLabels ?? []).every((key) => metadata.labels?.[key] !== undefined) &&
  (options.lacksLabels ?? []).every((key) => metadata.labels?.[key] === undefined) &&
  Object.entries(options.labels ?? {}).every(([key, values]) =>
    [values].flat().some((value) => value === metadata.labels?.[key]),
  );

/**
 * A client whose reads of these sources come from the watch cache, and so may lag. Everything else goes to the
 * server, and so does a read while its watch is filling or recovering. A source's first read starts its watch.
 * Of a `metadataOnly` source, an object's content is fetched once for each resource version.
 */
export function cachedClient(live: KubeClient, cache: WatchCache, sources: CachedSource[]): KubeClient {
  const contents = new VersionedCache(live);
  const indexes = new Map<CachedSource, (value: string) => KubeObject[]>();

  const sourceOf = (kind: Kind, namespace: string | undefined): CachedSource | undefined =>
    sources.find((source) => isKind(kind, source.kind) && (source.namespace ?? namespace) === namespace);

  async function current(source: Source, { cached }: ReadOptions): Promise<Watched<KubeObject> | undefined> {
    const watched = cache.watch(source);
    const deadline = Date.now() + catchUpMs;
    while (watched.isCurrent() && !watched.isCurrent(cached?.since) && Date.now() < deadline) await sleep(5);
    return watched.isCurrent(cached?.since) ? watched : undefined;
  }

  function candidates(source: CachedSource, { labels }: ListOptions): KubeObject[] {
    const { indexLabel = '' } = source;
    const value = labels?.[indexLabel];
    if (typeof value !== 'string') return cache.watch(source).all();
    const index = indexes.get(source) ?? cache.index(source, ({ metadata }) => metadata.labels?.[indexLabel]);
    indexes.set(source, index);
    return index(value);
  }

  const contentOf = async (source: Source, kept: KubeObject, options: ReadOptions): Promise<unknown> =>
    source.metadataOnly && !options.metadataOnly ? contents.whole(kept) : unpacked(kept);

  return {
    ...live,

    async get<T extends KubeObject>(id: ObjectId, options: ReadOptions = {}) {
      const source = sourceOf(id, id.metadata.namespace);
      const watched = source && (await current(source, options));
      if (!watched) return live.get<T>(id, options);
      const kept = watched.get(id.metadata.name, id.metadata.namespace);
      return kept && ((await contentOf(source, kept, options)) as T | undefined);
    },

    async list<T extends KubeObject>(kind: Kind, options: ListOptions & Keeping<T> = {}) {
      const source = sourceOf(kind, options.namespace);
      if (!source || options.until || !(await current(source, options))) return live.list<T>(kind, options);
      // In the server's order, because digests of lists are stored.
      const selected = candidates(source, options)
        .filter((kept) => isSelected(kept, options))
        .sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
      const objects = await Promise.all(selected.map((kept) => contentOf(source, kept, options)));
      return (objects.filter(Boolean) as T[]).map((object) => options.keep?.(object) ?? object);
    },
  };
}
