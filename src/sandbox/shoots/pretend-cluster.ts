import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { text } from 'node:stream/consumers';
import type { KubeObject } from '../../lib/kube/types.js';
import type { RunningPod } from '../kubelet/types.js';
import { valueOf } from './pod-setup.js';

type Answer = [status: number, body: unknown];

/** Only what a shoot's own operations touch. To its clients, no other kind is served. */
const served: Record<string, Record<string, { kind: string; namespaced: boolean }>> = {
  v1: {
    configmaps: { kind: 'ConfigMap', namespaced: true },
    secrets: { kind: 'Secret', namespaced: true },
    pods: { kind: 'Pod', namespaced: true },
    nodes: { kind: 'Node', namespaced: false },
    services: { kind: 'Service', namespaced: true },
    serviceaccounts: { kind: 'ServiceAccount', namespaced: true },
  },
  'apps/v1': {
    daemonsets: { kind: 'DaemonSet', namespaced: true },
    deployments: { kind: 'Deployment', namespaced: true },
  },
  'coordination.k8s.io/v1': { leases: { kind: 'Lease', namespaced: true } },
  'discovery.k8s.io/v1': { endpointslices: { kind: 'EndpointSlice', namespaced: true } },
  'rbac.authorization.k8s.io/v1': {
    clusterroles: { kind: 'ClusterRole', namespaced: false },
    clusterrolebindings: { kind: 'ClusterRoleBinding', namespaced: false },
  },
};

const notFound: Answer = [404, { kind: 'Status', code: 404, reason: 'NotFound', message: 'not found' }];
const route = /^\/apis?\/((?:[^/]+\/)?v1)(?:\/namespaces\/([^/]+))?(?:\/([^/]+)(?:\/([^/]+))?)?/;

/** No pod runs, but every workload is ready. */
function readyStatusOf({ apiVersion, spec }: KubeObject): object {
  if (apiVersion !== 'apps/v1') return {};
  const { replicas } = spec as { replicas?: number };
  return { status: { observedGeneration: 1, updatedReplicas: replicas, availableReplicas: replicas } };
}

/**
 * A make-believe API server, for tests of operations that have no use for a real one. TLS is real, from
 * the pod's own certificates. It keeps what is applied to it in memory, and checks nothing.
 */
export class PretendCluster {
  private readonly objects = new Map<string, KubeObject>();

  async serve(args: string[], version: string): Promise<RunningPod> {
    const [cert, key, ca] = await Promise.all(
      ['tls-cert-file', 'tls-private-key-file', 'client-ca-file'].map((flag) =>
        readFile(valueOf(args, flag) ?? ''),
      ),
    );
    const server = createServer({ cert, key, ca, requestCert: true }, (request, response) => {
      text(request)
        .then((body) => {
          const url = new URL(request.url ?? '', 'https://shoot.invalid');
          const [status, answer] = this.answer(request.method ?? 'GET', url, body, version);
          response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
        })
        .catch(() => response.writeHead(400).end());
    });
    await once(
      server.listen(Number(valueOf(args, 'secure-port')), valueOf(args, 'bind-address')),
      'listening',
    );
    return {
      async stop() {
        server.close().closeAllConnections();
        await once(server, 'close');
      },
    };
  }

  private answer(method: string, url: URL, body: string, version: string): Answer {
    const path = decodeURIComponent(url.pathname);
    if (/^\/(health|live|ready)z$/.test(path)) return [200, 'ok'];
    if (path === '/version') return [200, { gitVersion: `v${version}` }];
    if (path === '/apis') return [200, { kind: 'APIGroupList', groups: [] }];

    const [, apiVersion = '', namespace = '', plural, name] = route.exec(path) ?? [];
    const resources = served[apiVersion];
    if (!resources) return notFound;
    if (!plural) {
      const listed = Object.entries(resources).map(([resource, facts]) => ({ name: resource, ...facts }));
      return [200, { kind: 'APIResourceList', groupVersion: apiVersion, resources: listed }];
    }
    const kind = resources[plural]?.kind;
    if (!kind) return notFound;
    if (!name) {
      const only = /metadata\.name=([^,]*)/.exec(url.searchParams.get('fieldSelector') ?? '')?.[1];
      const items = [...this.objects.values()].filter(
        (object) => object.kind === kind && (!only || object.metadata.name === only),
      );
      return [200, { kind: `${kind}List`, metadata: { resourceVersion: '1' }, items }];
    }
    // There is no controller manager either, but it is always in the lead.
    if (kind === 'Lease')
      return [200, { apiVersion, kind, metadata: { name }, spec: { renewTime: new Date() } }];
    return this.answerAbout(`${kind}/${namespace}/${name}`, method, body);
  }

  private answerAbout(key: string, method: string, body: string): Answer {
    if (method === 'PATCH') {
      const [stored, given] = [this.objects.get(key), JSON.parse(body) as KubeObject];
      const metadata = { uid: randomUUID(), ...stored?.metadata, ...given.metadata };
      this.objects.set(key, { ...stored, ...readyStatusOf(given), ...given, metadata });
    }
    const object = this.objects.get(key);
    if (method === 'DELETE') this.objects.delete(key);
    return object ? [200, object] : notFound;
  }
}
