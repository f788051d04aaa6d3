import { once } from 'node:events';
import { connect, createServer, type Server } from 'node:net';
import { pipeline } from 'node:stream';
import type { ServicePort } from '../kubelet/types.js';

/** Plays kube-proxy for a Service whose pods each listen on an address of their own. */
export class ServiceProxy {
  private readonly routes = new Map<string, { server: Server; pods: string[] }>();

  /** The returned function takes the pod out again. The last one to go closes the Service's port. */
  async add({ address, port, targetPort }: ServicePort, podAddress: string): Promise<() => void> {
    const key = `${address}:${port}`;
    const known = this.routes.get(key);
    const pods = known?.pods ?? [];
    const server =
      known?.server ??
      createServer({ noDelay: true }, (client) => {
        const host = pods[Math.floor(Math.random() * pods.length)];
        pipeline(client, connect({ host, port: targetPort, noDelay: true }), client, () => {});
      });
    const remove = (): void => {
      pods.splice(pods.indexOf(podAddress), 1);
      if (pods.length > 0) return;
      server.close();
      this.routes.delete(key);
    };
    pods.push(podAddress);
    this.routes.set(key, { server, pods });
    if (!known)
      await once(server.listen(port, address), 'listening').catch((error: unknown) => {
        remove();
        throw error;
      });
    return remove;
  }
}
