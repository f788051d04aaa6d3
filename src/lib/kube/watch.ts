import { ApiError, UnknownKindError } from './errors.js';
import { overBudget, sizeOf } from './http/budget.js';
import type { Resources } from './resources.js';
import type { Kind, KubeObject, Watched, WatchOptions } from './types.js';
import { onAbort, sleepUnlessAborted, unlessAborted } from '../timing.js';

const firstBackoffMs = 100;
const maxBackoffMs = 5_000;
/** A stream that ends sooner than this counts as a fault, so a server that only hangs up is not hammered. */
const healthyStreamMs = 900;
const maxRetryAfterMs = 5 * 60_000;
/** An event that the server cannot send fails every watch from before it. A list gets past it. */
const maxServerErrors = 3;

const isThrottled = (error: unknown): boolean => error instanceof ApiError && error.status === 429;

/**
 * The server is there, and only busy or unwell. One that was out of reach may have been restored meanwhile,
 * and might never reach the version that we last saw.
 */
function isPassing(error: unknown, serverErrors: number): boolean {
  if (!(error instanceof ApiError)) return false;
  if (isThrottled(error)) return true;
  const { hasStatus, retryAfterMs } = error.answer;
  if (error.status < 500 || /too large resource version/i.test(error.message)) return false;
  return retryAfterMs !== undefined || (!!hasStatus && serverErrors < maxServerErrors);
}

/** The UID and version are kept beside the object, since `keep` may cut them off. */
interface Entry<T> {
  object: T;
  uid: string | undefined;
  resourceVersion: string | undefined;
  size: number;
}

/** It has no object if `keep` failed. */
type Sighting<T> = Omit<Entry<T>, 'object' | 'size'> & { key: string; object?: T };

const storeKey = ({ name, namespace }: { name: string; namespace?: string }): string =>
  `${namespace ?? ''}/${name}`;

export class Watch<T extends KubeObject> implements Watched<T> {
  readonly synced: Promise<void>;
  private readonly store = new Map<string, Entry<T>>();
  private storeSize = 0;
  /** Undefined from a failure until the server is next heard from. */
  private seenVersion?: string;
  private readonly stop = new AbortController();

  constructor(
    private readonly resources: Resources,
    private readonly kind: Kind,
    private readonly options: WatchOptions<T>,
    private readonly client: { silenceMs: number; maxBytes: number; closed: AbortSignal },
  ) {
    const subscriptions = [options.signal, client.closed].map((signal) =>
      onAbort(signal, (reason) => this.stop.abort(reason)),
    );
    const listed = new Promise<void>((resolve) => {
      void this.run(resolve).finally(() => subscriptions.forEach((unsubscribe) => unsubscribe()));
    });
    this.synced = unlessAborted(listed, this.stop.signal);
    // Nobody has to wait for it.
    this.synced.catch(() => {});
  }

  get(name: string, namespace?: string): T | undefined {
    const entry = this.store.get(storeKey({ name, namespace: namespace ?? this.options.namespace }));
    return (entry ?? this.store.get(storeKey({ name })))?.object;
  }

  all(): T[] {
    return Array.from(this.store.values(), ({ object }) => object);
  }

  isCurrent(since = '0'): boolean {
    return Number(this.seenVersion) >= Number(since);
  }

  private async run(onListed: () => void): Promise<void> {
    const { signal } = this.stop;
    const { silenceMs, maxBytes } = this.client;
    let resourceVersion: string | undefined;
    let backoffMs = firstBackoffMs;
    let serverErrors = 0;
    while (!signal.aborted) {
      let retryAfterMs = 0;
      try {
        if (resourceVersion === undefined) this.seenVersion = resourceVersion = await this.relist();
        onListed();
        const startedAt = Date.now();
        const options = { ...this.options, resourceVersion, silenceMs, signal };
        await this.resources.follow<T>(this.kind, options, ({ type, object }) => {
          this.seenVersion = resourceVersion = object.metadata.resourceVersion;
          if (type === 'DELETED') this.remove(storeKey(object.metadata), object);
          else if (type !== 'BOOKMARK') this.put(this.sight(object));
          if (this.storeSize > maxBytes) throw overBudget(`watch of ${this.kind.kind}`, maxBytes);
        });
        serverErrors = 0;
        if (Date.now() - startedAt >= healthyStreamMs) {
          backoffMs = firstBackoffMs;
          continue;
        }
      } catch (error) {
        this.seenVersion = undefined;
        if (!isPassing(error, serverErrors)) [resourceVersion, serverErrors] = [undefined, 0];
        else if (!isThrottled(error)) serverErrors += 1;
        if (error instanceof ApiError)
          retryAfterMs = Math.min(maxRetryAfterMs, error.answer.retryAfterMs ?? 0);
        if (error instanceof UnknownKindError) this.replaceAll([]);
        this.report(error);
      }
      await sleepUnlessAborted(retryAfterMs + backoffMs * (0.5 + Math.random() / 2), signal);
      backoffMs = Math.min(maxBackoffMs, backoffMs * 2);
    }
  }

  private async relist(): Promise<string> {
    const { kind, options, stop } = this;
    const listed = await this.resources.list(kind, options, stop.signal, (whole: T) => this.sight(whole));
    this.replaceAll(listed.items);
    return listed.resourceVersion;
  }

  private sight(whole: T): Sighting<T> {
    const { uid, resourceVersion } = whole.metadata;
    const sighting: Sighting<T> = { key: storeKey(whole.metadata), uid, resourceVersion };
    this.guarded(() => (sighting.object = this.options.keep?.(whole) ?? whole));
    return sighting;
  }

  private replaceAll(sightings: Sighting<T>[]): void {
    const present = new Set(sightings.map(({ key }) => key));
    for (const key of this.store.keys()) if (!present.has(key)) this.remove(key);
    for (const sighting of sightings) this.put(sighting);
  }

  private put({ key, object, uid, resourceVersion }: Sighting<T>): void {
    if (this.store.get(key)?.uid !== uid) this.remove(key);
    const previous = this.store.get(key);
    if (!object || (previous && previous.resourceVersion === resourceVersion)) return;
    this.guarded(() => {
      const size = key.length + sizeOf([object, uid, resourceVersion]);
      this.storeSize += size - (previous?.size ?? 0);
      this.store.set(key, { object, uid, resourceVersion, size });
      return this.options.changed?.(object, previous?.object);
    });
  }

  private remove(key: string, last?: T): void {
    const entry = this.store.get(key);
    if (!entry) return;
    this.store.delete(key);
    this.storeSize -= entry.size;
    this.guarded(() =>
      this.options.deleted?.(last ? (this.options.keep?.(last) ?? last) : entry.object, entry.object),
    );
  }

  private guarded(handler: () => unknown): void {
    if (this.stop.signal.aborted) return;
    try {
      const result = handler();
      if (result instanceof Promise) result.catch((error: unknown) => this.report(error));
    } catch (error) {
      this.report(error);
    }
  }

  private report(error: unknown): void {
    if (this.stop.signal.aborted) return;
    try {
      this.options.failed?.(error instanceof Error ? error : new Error(String(error)));
    } catch {
      // There is nobody left to tell.
    }
  }
}
