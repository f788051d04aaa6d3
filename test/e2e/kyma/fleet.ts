// What the files of this suite share. Pawl has only Lifecycle Manager's rights, and no timer
// fires: whatever happens was triggered by a change, or by a sweep that the test asked for.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect } from 'vitest';
import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { describe, idOf } from '../../../src/lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../../src/lib/kube/types.js';
import type { KymaOptions } from '../../../src/sandbox/kymas.js';
import { publishModule } from '../../../src/sandbox/registry/index.js';
import type { RunFlags } from '../../../src/sandbox/types.js';
import {
  type Cluster,
  eventually,
  faults,
  hasUpstream,
  noSweep,
  operatorFinalizer,
  type PawlProcess,
  sampleModule,
  startWorld,
  type World,
} from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import type { WorldOptions } from '../../support/world.js';
import { lifecycleManagerRights } from '../../support/rights.js';

export const namespace = 'kcp-system';
/** Who a fleet's Pawl is to the control plane. */
export const pawlUser = `system:serviceaccount:${namespace}:pawl`;
export const metaId = (name: string) => idOf(kymaKinds.ModuleReleaseMeta, name, namespace);

/** A kubeconfig that logs in as one of the cluster's service accounts. */
export async function kubeconfigOf(world: World, cluster: Cluster, account: KubeObject) {
  const { name, namespace = '' } = account.metadata;
  const { stdout } = await world.kubectl(cluster, ['create', 'token', name, '-n', namespace]);
  const config = load(cluster.kubeconfig);
  config.users[0].user = { token: stdout.trim() };
  return dump(config);
}

export async function startFleet(options: WorldOptions = {}) {
  const world = await startWorld({ crds: hasUpstream ? 'upstream' : 'ours', ...options });
  const kubeconfig = join(world.dir, 'service-account.kubeconfig');
  const applied = await world.kubectl(world.controlPlane, ['apply', '-f', lifecycleManagerRights]);
  expect(applied).toMatchObject({ code: 0 });
  const account = idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'pawl', namespace);
  await writeFile(kubeconfig, await kubeconfigOf(world, world.controlPlane, account));
  let pawl: PawlProcess | undefined;

  return {
    world,
    kubeconfigPath: kubeconfig,
    kcp: world.controlPlane.client,
    runtime: world.runtimes[0]!,
    skr: world.runtimes[0]!.client,

    stopPawl: () => pawl?.stop(),

    /** Takes the place of the Pawl that runs, if one does. */
    async startPawl(flags: RunFlags = {}, env?: NodeJS.ProcessEnv) {
      await pawl?.stop();
      const timers = { 'kyma-requeue-success-interval': noSweep };
      pawl = await world.startPawl({ flags: { kubeconfig, ...timers, ...flags }, env });
      await pawl.ready;
    },

    async addKyma(name: string, kyma?: KymaOptions, runtime = world.runtimes[0]!) {
      await world.addKyma(name, runtime, kyma);
      return kymaIn(world, name, runtime);
    },

    /** The value of the first series that has these labels. */
    async metric(name: string, wanted: Record<string, string> = {}) {
      const lines = (await (await fetch(pawl!.metricsUrl)).text()).split('\n');
      const series = lines.find(
        (line) =>
          line.split(/[{ ]/)[0] === name &&
          Object.entries(wanted).every(([key, value]) => line.includes(`${key}="${value}"`)),
      );
      return series === undefined ? undefined : Number(series.split(' ').at(-1));
    },

    async events({ metadata }: KubeObject) {
      const kind = { apiVersion: 'events.k8s.io/v1', kind: 'Event' };
      const all = await world.controlPlane.client.list(kind, { namespace });
      return all.filter(({ regarding }) => regarding.name === metadata.name);
    },
  };
}

export type Fleet = Awaited<ReturnType<typeof startFleet>>;

/** Null removes a label. */
export const label = (client: KubeClient, id: KubeObject, labels: Record<string, string | null>) =>
  client.patch(id, { metadata: { labels } }, asUser);

export const annotate = (client: KubeClient, id: KubeObject, annotations: Record<string, string | null>) =>
  client.patch(id, { metadata: { annotations } }, asUser);

/** Waits until an object matches, and answers it. */
export const becomes = (client: KubeClient, id: KubeObject, wanted: object = {}) =>
  eventually(async () => {
    const live = await client.get(id);
    expect(live, describe(id)).toBeDefined();
    expect(live, describe(id)).toMatchObject(wanted);
    return live!;
  });

/** Names those of the objects that exist. */
export async function present(client: KubeClient, ids: KubeObject[]) {
  const found = await Promise.all(ids.map((id) => client.get(id, { metadataOnly: true })));
  return ids.filter((_, index) => found[index]).map(describe);
}

export const gone = (client: KubeClient, ...ids: KubeObject[]) =>
  eventually(async () => expect(await present(client, ids)).toEqual([]));

export const uidsOf = (client: KubeClient, ids: KubeObject[]) =>
  Promise.all(ids.map(async (id) => (await client.get(id, { metadataOnly: true }))!.metadata.uid));

/** Makes the module's operator keep its finalizer on a custom resource. Answers the way to end that. */
export async function hold(client: KubeClient, resource: KubeObject) {
  await becomes(client, resource, { metadata: { finalizers: [operatorFinalizer] } });
  await annotate(client, resource, { [faults.hold]: 'true' });
  return () => annotate(client, resource, { [faults.hold]: null });
}

/** Puts somebody else's finalizer on an object. Answers the way to take it off. */
export async function pin(client: KubeClient, { apiVersion, kind, metadata }: KubeObject) {
  const id = idOf({ apiVersion, kind }, metadata.name, metadata.namespace);
  const set = (finalizers: string[]) =>
    client.apply({ ...id, metadata: { ...id.metadata, finalizers } }, { manager: 'somebody' });
  await set(['example.com/pin']);
  return () => set([]);
}

export const deletionBegun = { metadata: { deletionTimestamp: expect.any(String) } };

/** A Manifest whose status says this. */
export const saying = (state: string, text: string) => ({
  status: { state, lastOperation: { operation: expect.stringContaining(text) } },
});

/** The sample with its Deployment under a new name, so that an upgrade has something to prune. */
export const successorOf = ({ deployment }) => ({
  ...deployment,
  metadata: { ...deployment.metadata, name: `${deployment.metadata.name}-next` },
});
export const withSuccessor = (sample) => [
  ...sample.objects.filter((object) => object !== sample.deployment),
  successorOf(sample),
];

interface LegacyOptions {
  name: string;
  version: string;
  /** Default: the module's name, so that a second version is an edit of the first. */
  templateName?: string;
  mandatory?: boolean;
  objects?: (sample) => KubeObject[];
  /** Changes the descriptor before it is embedded. */
  describedAs?: (descriptor) => object;
  registryUrl?: string;
  publish?: object;
}

/** A module as it was released before ModuleReleaseMetas: one template, with the descriptor inside. */
export async function addLegacyModule(world: World, options: LegacyOptions) {
  const { name, version, mandatory, describedAs = (descriptor) => descriptor } = options;
  const sample = sampleModule({ name, version });
  const componentName = `pawl.dev/module/${name}`;
  const manifest = (options.objects?.(sample) ?? sample.objects).map((each) => dump(each)).join('---\n');
  const { descriptor, digest } = await publishModule(options.registryUrl ?? world.registry.url, {
    ...{ componentName, version, manifest },
    ...options.publish,
  });
  const template = await world.controlPlane.client.apply(
    {
      ...kymaKinds.ModuleTemplate,
      metadata: { name: options.templateName ?? name, namespace, labels: { [labels.moduleName]: name } },
      spec: {
        channel: 'regular',
        mandatory,
        data: mandatory ? undefined : sample.defaultCr,
        descriptor: describedAs(descriptor),
      },
    },
    asUser,
  );
  return { name, version, componentName, digest, sample, template };
}

export const dockerConfig = (name: string, registry: string, login: object, labels?: object) => ({
  apiVersion: 'v1',
  kind: 'Secret',
  metadata: { name, namespace, labels },
  type: 'kubernetes.io/dockerconfigjson',
  stringData: { '.dockerconfigjson': JSON.stringify({ auths: { [registry]: login } }) },
});
