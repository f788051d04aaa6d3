import { LRUCache } from 'lru-cache';
import { keyOf } from './objects.js';
import type { Kind, KubeClient, KubeObject, ListOptions, ObjectId, ReadOptions } from './types.js';
import { mapLimited } from '../concurrency.js';
import { sizeOf } from './http/budget.js';

/**
 * For large objects that every run reads and that rarely change. Each read asks the server for metadata and
 * fetches only what has a new resource version, so unlike a watch it is never behind the signal that caused
 * it. An unchanged object is the same instance each time: do not change it.
 */
export class VersionedCache {
  private readonly objects = new LRUCache<string, KubeObject>({
    maxSize: 256 * 1024 * 1024,
    sizeCalculation: sizeOf,
  });

  constructor(private readonly client: KubeClient) {}

  async get<T extends KubeObject>(id: ObjectId, options?: ReadOptions): Promise<T | undefined> {
    const head = await this.client.get(id, { ...options, metadataOnly: true });
    return head && this.whole<T>(head);
  }

  async list<T extends KubeObject>(kind: Kind, options?: ListOptions): Promise<T[]> {
    const heads = await this.client.list(kind, { ...options, metadataOnly: true });
    const objects = await mapLimited(heads, 8, (head) => this.whole<T>(head));
    return objects.filter((object) => object !== undefined);
  }

  /** The object whose metadata this is, or a later version of it. */
  async whole<T extends KubeObject>(head: KubeObject): Promise<T | undefined> {
    const known = this.objects.get(keyOf(head));
    if (known && known.metadata.resourceVersion === head.metadata.resourceVersion) return known as T;
    const object = await this.client.get<T>(head);
    this.objects.set(keyOf(head), object);
    return object;
  }
}
