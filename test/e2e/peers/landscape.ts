// A control plane as Lifecycle Manager's own manifests make it, with the real cert-manager, and a runtime.
// The names and ports are those that Lifecycle Manager's test suite expects of k3d.
import { expect } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { applyInStages } from '../../../src/lib/kube/apply/index.js';
import type { KubeObject } from '../../../src/lib/kube/types.js';
import { startRegistry } from '../../../src/sandbox/registry/index.js';
import { eventually } from '../../support/eventually.js';
import { asUser } from '../../support/kyma.js';
import { startNodeCluster } from '../../support/node/cluster.js';
import { startGateway } from './gateway.js';
import { images, kustomize, type Manager, objectsIn, source } from './peers.js';
import type { Stage } from './stage.js';

export const hosts = {
  registry: 'k3d-kcp-registry.localhost',
  privateRegistry: 'private-oci-reg.localhost',
  runtime: 'skr.cluster.local',
  controlPlane: 'host.k3d.internal',
  temporal: 'temporal.test',
};
export const ports = { runtime: 7443, gateway: 9443, registry: 5111, temporal: 7233 };
export const managerId = idOf(kinds.Deployment, 'klm-controller-manager', 'kcp-system');

/** Only its controller: its webhook merely validates. One scenario scales it down. */
function certManagerObjects() {
  const name = 'cert-manager';
  const rbac = 'rbac.authorization.k8s.io';
  const containers = [{ name, image: images.certManager, args: ['--leader-elect=false'] }];
  return [
    idOf(kinds.Namespace, name),
    {
      ...idOf({ apiVersion: `${rbac}/v1`, kind: 'ClusterRoleBinding' }, name),
      roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'default', namespace: name }],
    },
    {
      ...idOf(kinds.Deployment, name, name),
      spec: {
        selector: { matchLabels: { name } },
        template: { metadata: { labels: { name } }, spec: { containers } },
      },
    },
  ];
}

async function installPrerequisites({ client }) {
  const certManager = ['certificaterequests', 'certificates', 'clusterissuers', 'issuers']
    .map((plural) => `cert-manager.io_${plural}`)
    .concat('acme.cert-manager.io_challenges', 'acme.cert-manager.io_orders');
  const crds = await Promise.all(
    certManager.map((name) => objectsIn(source('cert-manager', `deploy/crds/${name}.yaml`))),
  );
  const istio = await objectsIn(
    source('lifecycle-manager', 'config/samples/tests/crds/istio-v1.17.1.crds.yaml'),
  );
  const used = istio.filter(({ metadata }) =>
    /^(gateways|virtualservices|authorizationpolicies)\./.test(metadata.name),
  );
  await applyInStages(
    client,
    [...crds.flat(), ...used, ...certManagerObjects(), idOf(kinds.Namespace, 'istio-system')],
    asUser,
  );
}

/** `change` may edit Lifecycle Manager's objects. Its Deployment is left for `deploy`. */
export async function startLandscape(stage: Stage, change: (objects: KubeObject[]) => void = () => {}) {
  const cleanUps: (() => unknown)[] = [];
  async function stop() {
    for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
  }

  async function startCluster(role, options) {
    const store = await stage.imageStore(role);
    cleanUps.push(store.release);
    const { programs, registry } = stage;
    const cluster = await startNodeCluster(programs, {
      ...options,
      registry: registry.port,
      imageStore: store.dir,
    });
    cleanUps.push(cluster.stop);
    return cluster;
  }

  const [controlPlane, objects, modules] = await Promise.all([
    startCluster('controlPlane', { name: 'k3d-kcp', names: Object.values(hosts) }),
    kustomize(stage.programs, source('lifecycle-manager', 'config/watcher_local_test')),
    startRegistry(),
  ]);
  const { client } = controlPlane;
  const stopping = new AbortController();
  cleanUps.push(modules.stop, () => stopping.abort());
  await controlPlane.offer(ports.registry, modules.port);

  await installPrerequisites(controlPlane);
  change(objects);
  const deployment = objects.find(({ kind }) => kind === 'Deployment');
  await applyInStages(
    client,
    objects.filter((each) => each !== deployment),
    asUser,
  );
  const gateway = await startGateway(controlPlane, stopping.signal);

  let namespace: string;
  async function temporalEnv() {
    const temporal = await stage.readyForPawl();
    if (!namespace) {
      namespace = await temporal.addNamespace();
      cleanUps.unshift(() => temporal.deleteNamespace(namespace));
      await controlPlane.offer(ports.temporal, temporal.port);
    }
    return [
      { name: 'TEMPORAL_ADDRESS', value: `${hosts.temporal}:${ports.temporal}` },
      { name: 'TEMPORAL_NAMESPACE', value: namespace },
    ];
  }

  return {
    ...{ controlPlane, modules, gateway, stop },
    registryFlag: `--oci-registry-host=http://${hosts.registry}:${ports.registry}`,
    temporalNamespace: () => namespace,

    /** Runs either program in Lifecycle Manager's Deployment. Pawl's differs by its image and two variables. */
    async deploy(manager: Manager, args: string[]) {
      const sent = structuredClone(deployment);
      const [container] = sent.spec.template.spec.containers;
      container.image = images[manager];
      container.args.push(...args);
      if (manager === 'pawl') container.env.push(...(await temporalEnv()));
      await client.apply(sent, asUser);
      await controlPlane.kubectl([
        '-n',
        'kcp-system',
        'rollout',
        'status',
        `deploy/${sent.metadata.name}`,
        '--timeout=3m',
      ]);
      await eventually(async () => {
        expect(await client.get(idOf(kinds.Secret, 'klm-istio-gateway', 'istio-system'))).toBeDefined();
      });
    },

    managerLogs: () =>
      controlPlane.kubectl(['-n', 'kcp-system', 'logs', `deploy/${managerId.metadata.name}`]),

    /** A runtime with a real node, which the control plane knows as `skr.cluster.local`. */
    async startRuntime() {
      const served = { dnsNames: [hosts.runtime], ips: ['0.0.0.0'] };
      const runtime = await startCluster('runtime', { name: 'k3d-skr', names: [hosts.controlPlane], served });
      await runtime.offer(ports.gateway, gateway.port);
      const disconnect = await controlPlane.offer(ports.runtime, runtime.port);
      await runtime.ready;
      return { ...runtime, halt: () => (disconnect(), runtime.halt()) };
    },
  };
}

export type Landscape = Awaited<ReturnType<typeof startLandscape>>;
