import { LRUCache } from 'lru-cache';
import { digestOf } from '../digest.js';
import { accessFromText } from './access.js';
import { connect, type ClosableClient } from './client.js';
import { budgets } from './http/budget.js';
import type { ClientOptions, KubeClient } from './types.js';

export interface PoolOptions extends ClientOptions {
  /** Most clients kept. Default 4,096. */
  max?: number;
  /** Lets kubeconfigs run exec plugins and name files. */
  allowLocal?: boolean;
}

/**
 * One client per kubeconfig, so rotated credentials take effect with the next read of their Secret.
 * Eviction only forgets a client: whoever holds it can finish, and its sockets close once they are idle.
 */
export class ClientPool {
  private readonly clients: LRUCache<string, ClosableClient>;

  constructor(private readonly options: PoolOptions = {}) {
    this.clients = new LRUCache({ max: options.max ?? 4_096 });
  }

  /** Throws `InvalidKubeconfig`. */
  get(kubeconfigText: string): KubeClient {
    const key = digestOf(kubeconfigText, 64);
    const known = this.clients.get(key);
    if (known) return known;
    const access = accessFromText(kubeconfigText, { allowLocal: this.options.allowLocal });
    const client = connect(access, { circuitBreaker: true, budget: budgets.runtime, ...this.options });
    this.clients.set(key, client);
    return client;
  }

  async close(): Promise<void> {
    const clients = [...this.clients.values()];
    this.clients.clear();
    await Promise.all(clients.map((client) => client.close()));
  }
}
