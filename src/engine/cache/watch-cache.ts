import { keyOf } from '../../lib/kube/objects.js';
import type {
  Keeping,
  Kind,
  KubeClient,
  KubeObject,
  ListOptions,
  Watched,
  WatchHandlers,
} from '../../lib/kube/types.js';

/** What to watch. Callers share a watch if they name the same objects and the same `keep` function. */
export interface Source<T extends KubeObject = KubeObject>
  extends
    Keeping<T>,
    Pick<ListOptions, 'namespace' | 'name' | 'labels' | 'hasLabels' | 'lacksLabels' | 'metadataOnly'> {
  kind: Kind;
}

interface Shared {
  key: string;
  keep: unknown;
  watched: Watched<KubeObject>;
  subscribers: WatchHandlers<KubeObject>[];
}

/** A process's watches of the control plane. Their objects are shared: do not change them. */
export class WatchCache {
  private readonly watches: Shared[] = [];

  constructor(
    private readonly client: KubeClient,
    private readonly signal: AbortSignal,
  ) {}

  /** Starts the watch if it is the first of its source. The handlers also hear of the objects it has already. */
  watch<T extends KubeObject>(source: Source<T>, handlers?: WatchHandlers<T>): Watched<T> {
    const { watched, subscribers } = this.shared(source);
    if (!handlers) return watched as Watched<T>;
    // Not at once, so that no handler runs before its caller has the result.
    const subscribed = Promise.resolve().then(() => {
      subscribers.push(handlers);
      for (const object of watched.all()) handlers.changed?.(object as T, undefined);
    });
    const synced = subscribed.then(() => watched.synced);
    synced.catch(() => undefined);
    return {
      synced,
      get: (name, namespace) => watched.get(name, namespace) as T | undefined,
      all: () => watched.all() as T[],
      isCurrent: (since) => watched.isCurrent(since),
    };
  }

  /** Returns a function that finds the source's objects with a given value, without a scan. */
  index<T extends KubeObject>(
    source: Source<T>,
    valueOf: (object: T) => string | undefined,
  ): (value: string) => T[] {
    const groups = new Map<string | undefined, Map<string, T>>();
    const add = (object: T): void => {
      const group = groups.get(valueOf(object)) ?? new Map<string, T>();
      groups.set(valueOf(object), group.set(keyOf(object), object));
    };
    const remove = (object: T): void => {
      const group = groups.get(valueOf(object));
      if (group?.delete(keyOf(object)) && group.size === 0) groups.delete(valueOf(object));
    };
    const { watched, subscribers } = this.shared(source);
    (watched.all() as T[]).forEach(add);
    // First in the list, so that every handler finds the index up to date.
    subscribers.unshift({
      changed(object, previous) {
        if (previous) remove(previous as T);
        add(object as T);
      },
      deleted: (_object, previous) => remove(previous as T),
    });
    return (value) => [...(groups.get(value)?.values() ?? [])];
  }

  private shared<T extends KubeObject>({ kind, keep, ...options }: Source<T>): Shared {
    const { namespace, name, labels, hasLabels, lacksLabels, metadataOnly } = options;
    const key = JSON.stringify([kind, namespace, name, labels, hasLabels, lacksLabels, !!metadataOnly]);
    const known = this.watches.find((each) => each.key === key && each.keep === keep);
    if (known) return known;

    const subscribers: Shared['subscribers'] = [];
    const failed = (error: Error): void => subscribers.forEach((each) => each.failed?.(error));
    const tell = (call: (subscriber: WatchHandlers<KubeObject>) => void): void => {
      for (const subscriber of [...subscribers]) {
        try {
          call(subscriber);
        } catch (error) {
          // One handler's fault must not hide the change from the others.
          subscriber.failed?.(error as Error);
        }
      }
    };
    const watched = this.client.watch<T>(kind, {
      ...{ ...options, keep, failed, signal: this.signal },
      changed: (object, previous) => tell((each) => each.changed?.(object, previous)),
      deleted: (object, previous) => tell((each) => each.deleted?.(object, previous)),
    });
    const shared = { key, keep, watched, subscribers };
    this.watches.push(shared);
    return shared;
  }
}
