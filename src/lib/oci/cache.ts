import { LRUCache } from 'lru-cache';
import { unlessAborted } from '../timing.js';

export interface Pulled<T> {
  value: T;
  /** The size that counts against the cache's limit. */
  bytes: number;
}

export interface PullCacheOptions {
  maxBytes: number;
  /** By default entries never expire, which suits content addressed by digest. */
  ttlMs?: number;
  /** Returns the current caller's signal. On abort that caller stops waiting, but the pull continues. */
  signal?: () => AbortSignal | undefined;
}

/** An LRU cache of pulls. Concurrent callers for one key share a pull, and failures are not cached. */
export class PullCache<T> {
  private readonly kept: LRUCache<string, Pulled<T>>;
  private readonly pulling = new Map<string, Promise<T>>();

  constructor(private readonly options: PullCacheOptions) {
    this.kept = new LRUCache({
      maxSize: options.maxBytes,
      ttl: options.ttlMs,
      sizeCalculation: ({ bytes }) => Math.max(bytes, 1),
    });
  }

  forget(key: string): void {
    this.kept.delete(key);
  }

  peek(key: string): T | undefined {
    return this.kept.get(key)?.value;
  }

  /** Other callers may share `pull`, so it must not abort when its first caller is cancelled. */
  async get(key: string, pull: () => Promise<Pulled<T>>): Promise<T> {
    return (
      this.peek(key) ?? unlessAborted(this.pulling.get(key) ?? this.start(key, pull), this.options.signal?.())
    );
  }

  private start(key: string, pull: () => Promise<Pulled<T>>): Promise<T> {
    const pulling = pull()
      .then((pulled) => {
        this.kept.set(key, pulled);
        return pulled.value;
      })
      .finally(() => this.pulling.delete(key));
    this.pulling.set(key, pulling);
    return pulling;
  }
}
