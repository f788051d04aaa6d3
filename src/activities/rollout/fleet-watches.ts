import type { Kind, KubeClient, KubeObject, ListOptions, Watched } from '../../lib/kube/types.js';

export interface Query<T extends KubeObject> {
  kind: Kind;
  options: ListOptions;
  /** Cuts an object down to what is needed of it. */
  keep(object: T): T;
}

interface Followed {
  watched: Watched<KubeObject>;
  filled: boolean;
  expiry: NodeJS.Timeout;
}

/** Several times the longest pause between two rounds of a rollout that is busy. */
const idleMs = 60_000;

export const keyOfQuery = <T extends KubeObject>({ kind, options }: Query<T>): string =>
  JSON.stringify([kind, options]);

/** Watches that stand in for lists which would be repeated often. They may lag, and end when not asked for. */
export class FleetWatches {
  private readonly followed = new Map<string, Followed>();

  constructor(private readonly client: KubeClient) {}

  /** Undefined unless it is being followed, and its watch is sound. */
  seen<T extends KubeObject>(query: Query<T>): T[] | undefined {
    const entry = this.followed.get(keyOfQuery(query));
    return entry?.filled ? (entry.watched.all() as T[]) : undefined;
  }

  follow<T extends KubeObject>(query: Query<T>): void {
    const key = keyOfQuery(query);
    if (this.followed.get(key)?.expiry.refresh()) return;
    const stop = new AbortController();
    const end = (): void => {
      stop.abort();
      clearTimeout(entry.expiry);
      this.followed.delete(key);
    };
    const { kind, options, keep } = query;
    const watched = this.client.watch<T>(kind, { ...options, keep, signal: stop.signal, failed: end });
    const entry: Followed = { watched, filled: false, expiry: setTimeout(end, idleMs).unref() };
    this.followed.set(key, entry);
    watched.synced.then(() => (entry.filled = true)).catch(() => undefined);
  }
}
