// A module's Manifest: its name, and what the Kyma's workflow writes into it.
import { digestOf } from '../../../lib/digest.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { labelIsTrue } from './catalog.js';
import { annotations, kymaKinds, labels, managedBy } from './names.js';
import type { ReleaseTarget } from './plan.js';
import { revisionAnnotation, revisionOf } from './revision.js';
import { isMoved } from './serving.js';
import type { KymaSettings } from './settings.js';
import type { Kyma, Manifest, ManifestSpec, ModuleTemplate, Pin, Release } from './types.js';

/** Records the release that a Manifest was written from, so manual edits survive until the next release. */
export const releaseAnnotation = 'pawl.dev/release';

export const releaseDigest = (release: Release): string => {
  const { template, componentName } = release;
  return digestOf([template.metadata.uid, template.metadata.generation, componentName, revisionOf(release)]);
};

/** Set if the control plane had lost the Manifest, and Pawl rebuilt it from what the runtime runs. */
export const recoveredAnnotation = 'pawl.dev/recovered';

/** This must be FNV-1, not FNV-1a, because the hash is part of existing Manifests' names. */
function fnv1(text: string): number {
  let hash = 0x811c9dc5;
  for (const byte of Buffer.from(text)) hash = Math.imul(hash, 0x01000193) ^ byte;
  return hash >>> 0;
}

export function manifestName(kymaName: string, componentName: string, module: string): string {
  const name = `${kymaName}-${componentName.split('/').at(-1)}-${fnv1(componentName + module)}`;
  return name.length < 63 ? name : name.slice(0, 62).replace(/-+$/, '');
}

export const moduleNameOf = ({ metadata }: Manifest): string =>
  metadata.labels?.[labels.moduleName] ?? metadata.name;

export const isMandatory = (manifest: Manifest): boolean => labelIsTrue(manifest, labels.mandatory);

export const isSkipped = (manifest: KubeObject): boolean =>
  manifest.metadata.labels?.[labels.skip] === 'true' && !isMoved(manifest);

export const isUnmanaged = ({ metadata }: Manifest): boolean =>
  metadata.annotations?.[annotations.unmanaged] === 'true';

/** Set on a default CR that Pawl created. The value is the module's name. */
export const createdForAnnotation = 'pawl.dev/created-for';

/** The default CR, if the module has one and Pawl is to create and delete it. */
export const defaultResourceOf = ({ spec }: Manifest): ManifestSpec['resource'] =>
  spec.customResourcePolicy === 'Ignore' ? undefined : (spec.resource ?? undefined);

/** The parts of a release that reach a runtime. */
export interface Content extends Pin, Pick<ModuleTemplate['spec'], 'data' | 'manager'> {
  version: string;
}

export function desiredManifest(
  kyma: Kyma,
  target: ReleaseTarget,
  template: ModuleTemplate,
  { version, source, config, localizedImages, data, manager }: Content,
  settings: Pick<KymaSettings, 'remote' | 'syncNamespace'>,
): Manifest {
  const { name, namespace, uid = '' } = kyma.metadata;
  const templateLabels = template.metadata.labels;
  // The schema lets a template's `data` go without metadata.
  const given: Partial<Manifest['metadata']> = data?.metadata ?? {};
  const resourceMetadata = {
    ...given,
    name: given.name || target.manifest,
    namespace: given.namespace || settings.syncNamespace,
  };
  return {
    ...kymaKinds.Manifest,
    metadata: {
      name: target.manifest,
      namespace,
      labels: {
        [labels.kymaName]: name,
        [labels.moduleName]: target.module,
        [labels.managedBy]: managedBy.controlPlane,
        ...(target.channel ? { [labels.channel]: target.channel } : { [labels.mandatory]: 'true' }),
        ...(templateLabels && { [labels.controllerName]: templateLabels[labels.controllerName] ?? '' }),
      },
      annotations: {
        [annotations.fqdn]: target.componentName,
        [annotations.componentName]: target.componentName,
        [releaseAnnotation]: target.digest,
        ...(target.revision && { [revisionAnnotation]: target.revision }),
        ...(target.recovered && { [recoveredAnnotation]: 'true' }),
      },
      ownerReferences: [{ ...kymaKinds.Kyma, name, uid, controller: true, blockOwnerDeletion: true }],
    },
    spec: {
      // Pawl never reads this, but a Lifecycle Manager from 2024 would install into its own cluster on false.
      remote: settings.remote,
      version,
      install: { name: 'raw-manifest', source },
      config,
      resource: data && { ...data, metadata: resourceMetadata },
      customResourcePolicy: target.policy,
      manager,
      localizedImages: localizedImages?.length ? localizedImages : undefined,
    },
  };
}
