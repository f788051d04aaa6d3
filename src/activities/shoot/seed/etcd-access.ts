// Pawl's connections to a shoot's etcd. They pass through the seed's API server, so Pawl may run anywhere.
import { once } from 'node:events';
import { connect as connectTcp } from 'node:net';
import type { Duplex } from 'node:stream';
import { connect as connectTls, type TLSSocket } from 'node:tls';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { EtcdClient } from '../../../lib/etcd/client.js';
import { isServing } from '../../../lib/kube/health/pod.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { issue, joinBundle } from '../../../lib/pki/index.js';
import { onAbort } from '../../../lib/timing.js';
import type { Service } from '../../../operations/shoot/rules/control-plane/addresses.js';
import { etcdClientPort, etcdServiceId } from '../../../operations/shoot/rules/control-plane/etcd.js';
import type { SeedContext } from './common.js';
import { ShootPki } from './shoot-pki.js';
import type { ShootDescription } from './types.js';
import { readPods } from './workloads.js';

const handshakeMs = 15_000;

async function dial({ seed }: SeedContext, namespace: string, pod: string): Promise<Duplex> {
  const service =
    (await seed.get<Service>(idOf(kinds.Service, pod, namespace))) ??
    (await seed.get<Service>(etcdServiceId(namespace)));
  const host = service?.spec.clusterIP;
  // Only a sandbox has Services on loopback, and it has no kubelet that could forward a port.
  if (host?.startsWith('127.')) return connectTcp(etcdClientPort, host);
  return seed.portForward(idOf(kinds.Pod, pod, namespace), etcdClientPort);
}

/** Opens TLS to the client port of one of etcd's pods, with a certificate made for this one use. */
export async function withEtcdSocket<T>(
  context: SeedContext,
  shoot: ShootDescription,
  { pod, protocol }: { pod: string; protocol: 'h2' | 'http/1.1' },
  use: (socket: TLSSocket) => Promise<T>,
): Promise<T> {
  const pki = await ShootPki.open(context, shoot);
  const request = { commonName: 'pawl', usages: ['client' as const], lifetimeMs: 3_600_000 };
  const { certificate: cert, key } = await issue(pki.trust('ca-etcd').established, request);
  const ca = joinBundle(pki.authorities('ca-etcd').map(({ certificate }) => certificate));
  const servername = etcdServiceId(shoot.technicalId).metadata.name;
  const carrier = await dial(context, shoot.technicalId, pod);
  const socket = connectTls({ socket: carrier, cert, key, ca, servername, ALPNProtocols: [protocol] });
  // Whoever uses the socket reports its errors.
  for (const each of [socket, carrier]) each.on('error', () => {});
  const unsubscribe = onAbort(context.signal?.(), () => socket.destroy(new Error('it was cancelled')));
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(handshakeMs) }).catch(
      (error: unknown) => {
        throw new PawlError(
          'Unreachable',
          `cannot reach pod ${shoot.technicalId}/${pod}: ${messageOf(error)}`,
        );
      },
    );
    return await use(socket);
  } finally {
    unsubscribe();
    socket.destroy();
    carrier.destroy();
  }
}

/** Talks to the member in this pod, or else to the first that is ready. */
export async function withEtcd<T>(
  context: SeedContext,
  shoot: ShootDescription,
  use: (etcd: EtcdClient) => Promise<T>,
  podName?: string,
): Promise<T> {
  const pod = podName ?? (await readPods(context.seed, shoot, 'etcd-main')).find(isServing)?.metadata.name;
  if (!pod) throw new PawlError('Unreachable', `no pod of etcd is ready in ${shoot.technicalId}`);
  return withEtcdSocket(context, shoot, { pod, protocol: 'h2' }, (socket) => {
    const etcd = new EtcdClient(socket);
    return use(etcd).finally(() => etcd.close());
  });
}
