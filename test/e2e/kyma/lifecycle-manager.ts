// A stand-in for Lifecycle Manager's past: it writes the objects that either era leaves behind, under the
// field managers that it uses. The names are spelt out, so that a slip in Pawl's own cannot hide here.
import { manifestName } from '../../../src/operations/kyma/rules/manifest.js';
import { groupOf, idOf, kinds, timestamp, versionOf } from '../../../src/lib/kube/objects.js';
import type { Cluster, World } from '../../support/index.js';
import { becomes, namespace } from './fleet.js';

const op = 'operator.kyma-project.io';
const apiVersion = `${op}/v1beta2`;
const applier = 'declarative.kyma-project.io/applier';
const resourceFinalizer = 'resource.kyma-project.io/finalizer';

export const eras = {
  2026: {
    kymaManagedBy: 'lifecycle-manager',
    statusManager: 'lifecycle-manager',
    ownedBy: `deprecated-${op}/owned-by`,
    objectLabels: { [`${op}/managed-by`]: 'kyma' },
    kymaLabels: { [`${op}/managed-by`]: 'kyma', [`${op}/watched-by`]: 'kyma' },
    kymaFinalizers: [`${op}/Kyma`],
    manifestFinalizers: ['declarative.kyma-project.io/finalizer', 'label-removal-finalizer'],
    conditions: ['CRDsSync', 'Modules', 'ModuleCatalog', 'SKRWebhook'],
  },
  2024: {
    // That release applies Manifests under whatever name this label has.
    kymaManagedBy: 'provisioner',
    statusManager: 'unmanaged-kyma',
    ownedBy: `${op}/owned-by`,
    objectLabels: { [`${op}/managed-by`]: 'declarative-v2', [`${op}/watched-by`]: 'module-manager' },
    kymaLabels: { [`${op}/watched-by`]: 'lifecycle-manager' },
    kymaFinalizers: [`${op}/Kyma`, `${op}/purge-finalizer`],
    manifestFinalizers: ['declarative.kyma-project.io/finalizer'],
    conditions: ['Modules', 'ModuleCatalog', 'SKRWebhook'],
  },
};

const withMetadata = (object, more) => ({ ...object, metadata: { ...object.metadata, ...more } });
const bare = (object) => idOf(object, object.metadata.name, object.metadata.namespace);
const referenceTo = ({ apiVersion, kind, metadata: { name, namespace, generation } }) => ({
  ...{ apiVersion, kind },
  metadata: { name, namespace, generation },
});
const holding = (type, reason = 'Ready') => ({
  ...{ type, reason, status: 'True', message: 'as it was left' },
  lastTransitionTime: timestamp(new Date()),
});

export function lifecycleManager(world: World, year: keyof typeof eras, runtime: Cluster) {
  const era = eras[year];
  const legacy = year === 2024;
  const [kcp, skr] = [world.controlPlane.client, runtime.client];

  function manifestOf(kyma, { name, version, componentName, digest, template, images }) {
    const { mandatory, data } = template.spec;
    const repo = legacy ? `${world.registry.host}/component-descriptors` : world.registry.host;
    const source = { repo, name: componentName, ref: digest, type: 'oci-ref' };
    const owner = { apiVersion, kind: 'Kyma', name: kyma.metadata.name, uid: kyma.metadata.uid };
    return {
      ...{ apiVersion, kind: 'Manifest' },
      metadata: {
        ...{ name: manifestName(kyma.metadata.name, componentName, name), namespace },
        labels: {
          [`${op}/kyma-name`]: kyma.metadata.name,
          [`${op}/module-name`]: name,
          [`${op}/managed-by`]: 'lifecycle-manager',
          [`${op}/controller-name`]: '',
          ...((legacy || !mandatory) && { [`${op}/channel`]: 'regular' }),
          ...(mandatory && { [`${op}/mandatory-module`]: 'true' }),
        },
        annotations: {
          [`${op}/fqdn`]: componentName,
          ...(!legacy && { [`${op}/ocm-component-name`]: componentName }),
        },
        ownerReferences: [{ ...owner, controller: true, blockOwnerDeletion: true }],
      },
      spec: {
        ...{ remote: legacy, version, resource: data, install: { name: 'raw-manifest', source } },
        config: source,
        ...(!legacy && { customResourcePolicy: 'CreateAndDelete', localizedImages: images }),
      },
    };
  }

  function rendered(original, manifest) {
    const object = structuredClone(original);
    const { name } = manifest.metadata;
    const [image] = manifest.spec.localizedImages ?? [];
    if (image && object.kind === 'Deployment') object.spec.template.spec.containers[0].image = image;
    return withMetadata(object, {
      labels: {
        ...era.objectLabels,
        'app.kubernetes.io/component': name,
        'app.kubernetes.io/part-of': 'Kyma',
      },
      annotations: {
        [era.ownedBy]: `${namespace}/${name}`,
        [`${op}/managed-by-reconciler-disclaimer`]:
          'DO NOT EDIT - This resource is managed by Kyma.\n' +
          'Any modifications are discarded and the resource is reverted to the original state.',
      },
    });
  }

  /** Installs or upgrades a module, and answers its entry for the Kyma's status. */
  async function install(kyma, module) {
    const manifest = await kcp.apply(manifestOf(kyma, module), { manager: era.kymaManagedBy });
    const id = bare(manifest);
    await kcp.apply(withMetadata(id, { finalizers: era.manifestFinalizers }), { manager: applier });
    await kcp.patch(
      id,
      { metadata: { annotations: { 'sync-oci-ref': module.digest } } },
      { manager: applier },
    );
    for (const object of module.objects) await skr.apply(rendered(object, manifest), { manager: applier });
    // In an upgrade the status is the old pod's at first.
    const { generation: observedGeneration } = (await skr.get(module.sample.deployment))!.metadata;
    await becomes(skr, module.sample.deployment, { status: { observedGeneration, readyReplicas: 1 } });

    const { resource } = manifest.spec;
    if (resource && !(await skr.get(resource))) {
      await skr.create(resource, { manager: resourceFinalizer });
      await kcp.apply(withMetadata(id, { finalizers: [resourceFinalizer] }), { manager: resourceFinalizer });
    }
    const status = {
      state: 'Ready',
      lastOperation: { operation: 'resources are ready' },
      conditions: [
        holding('Resources', 'ResourcesAvailable'),
        holding('Installation'),
        ...(resource && !legacy ? [holding('ModuleCR', 'ModuleCRCreated')] : []),
      ],
      synced: module.objects.map((object) => ({
        ...{ group: groupOf(object), version: versionOf(object), kind: object.kind },
        ...{ name: object.metadata.name, namespace: object.metadata.namespace ?? '' },
      })),
    };
    await kcp.apply({ ...id, status }, { manager: applier, subresource: 'status' });
    return {
      ...{ name: module.name, fqdn: module.componentName, state: 'Ready', channel: 'regular' },
      ...{ version: module.version, manifest: referenceTo(manifest), template: referenceTo(module.template) },
      resource: resource && referenceTo(resource),
    };
  }

  /** Brings a Kyma's modules to these releases, and reports it Ready. */
  async function reconcile(kyma, modules) {
    const entries = await Promise.all(modules.map((module) => install(kyma, module)));
    const status = {
      ...{ state: 'Ready', activeChannel: 'regular', lastOperation: { operation: 'kyma is ready' } },
      conditions: era.conditions.map((type) => holding(type)),
      modules: entries.filter((_, index) => !modules[index].template.spec.mandatory),
    };
    await kcp.apply({ ...bare(kyma), status }, { manager: era.statusManager, subresource: 'status' });
  }

  /** A Kyma whose runtime's users have enabled these modules. The control plane's spec names none. */
  async function provision(name, modules) {
    const kyma = await world.addKyma(name, runtime, { labels: { [`${op}/managed-by`]: era.kymaManagedBy } });
    await kcp.patch(kyma, { metadata: { finalizers: era.kymaFinalizers } }, { manager: 'manager' });
    await skr.apply(idOf(kinds.Namespace, 'kyma-system'), { manager: 'kyma-sync-context' });
    for (const plural of ['kymas', 'moduletemplates']) {
      const id = idOf(kinds.CustomResourceDefinition, `${plural}.${op}`);
      await skr.apply({ ...id, spec: (await kcp.get(id))!.spec }, { manager: 'lifecycle-manager' });
    }
    const regular = modules.filter(({ template }) => !template.spec.mandatory);
    const own = {
      ...withMetadata(idOf(kyma, 'default', 'kyma-system'), {
        labels: era.kymaLabels,
        annotations: { [era.ownedBy]: `${namespace}/${name}` },
      }),
      spec: { channel: 'regular', modules: regular.map((module) => ({ name: module.name })) },
    };
    await reconcile(kyma, modules);
    await skr.create(own, { manager: 'manager' });
    const withdrawn = {
      ...idOf({ apiVersion, kind: 'ModuleTemplate' }, 'withdrawn', 'kyma-system'),
      spec: { descriptor: {} },
    };
    await skr.apply(withdrawn, { manager: 'catalog-sync' });
    return { kyma, withdrawn };
  }

  return { provision, reconcile };
}
