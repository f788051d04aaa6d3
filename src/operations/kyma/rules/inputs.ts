// The digest of what a Kyma's run depends on in the control plane. The starter works it out from its
// watches and a run from its reads, so it uses nothing but metadata and the Kyma's own spec.
import type { KubeObject } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { foreignAnnotations } from '../../../engine/annotations.js';
import { isDeleting, keyOf } from '../../../lib/kube/objects.js';
import { admissionsOn } from '../../rollout/rules/admission.js';
import type { Catalog } from './catalog.js';
import { modulePinsOn } from './module-pins.js';
import { annotations, labels, managedBy } from './names.js';
import { shootDeletionOf } from './rest.js';
import { hasOwnSkip } from './serving.js';
import type { Kyma } from './types.js';

/** The skip label holds up everything but deletion. */
export const isLeftAlone = (kyma: Kyma): boolean => hasOwnSkip(kyma) && !isDeleting(kyma);

/** Finalizers and Pawl's annotations, which its own runs write, are left out. */
export const entryDigest = (entry: KubeObject): string => {
  const { uid, generation, labels } = entry.metadata;
  return digestOf([keyOf(entry), uid, generation, labels, foreignAnnotations(entry), isDeleting(entry)]);
};

export const catalogDigest = (entryDigests: Iterable<string>): string => digestOf([...entryDigests].sort());

export const digestOfCatalog = ({ metas, templates }: Catalog): string =>
  catalogDigest([...metas, ...templates].map(entryDigest));

/** Changes with every write to any of these. */
export const versionsDigest = (objects: KubeObject[]): string =>
  digestOf(objects.map(({ metadata }) => `${metadata.name}@${metadata.resourceVersion}`).sort());

export interface KymaInputs {
  accessSecrets: KubeObject[];
  catalog: string;
  settings: string;
}

export const inputsDigest = (kyma: Kyma, { accessSecrets, catalog, settings }: KymaInputs): string =>
  digestOf([
    kyma.metadata.uid,
    kyma.spec,
    // A run adds this label if it is missing.
    { [labels.managedBy]: managedBy.controlPlane, ...kyma.metadata.labels },
    kyma.metadata.annotations?.[annotations.domain],
    isDeleting(kyma),
    accessSecrets.map(({ metadata }) => metadata.resourceVersion).sort(),
    catalog,
    settings,
    ...[shootDeletionOf(kyma)].filter(Boolean),
    ...admissionsOn(kyma),
    ...modulePinsOn(kyma).map(({ module, version }) => ({ module, version })),
  ]);
