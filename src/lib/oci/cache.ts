import { LRUCache } from 'lru-cache';
import { unlessAborted } from '../kube/waiting.js';

export interface Pulled<T> {
  value: T;
  /** What it counts for against the cache's bound. */
  bytes: number;
}

export interface PullCacheOptions {
  maxBytes: number;
  /** Default: for good, which suits content addressed by digest. */
  ttlMs?: number;
  /** Asked at each call. Once the signal aborts, that caller stops waiting; the pull goes on for the others. */
  signal?: () => AbortSignal | undefined;
}

/** Keeps the most recently used results. Callers who want one key at once share one pull; failures are not kept. */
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

  /** Others may come to wait for `pull`, so it must not end with its first caller's cancellation. */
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
