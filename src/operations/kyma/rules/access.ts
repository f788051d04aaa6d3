import type { KubeObject } from '../../../lib/kube/types.js';
import type { ObjectRef } from '../../../engine/operation.js';
import { controlPlaneNamespace, labels } from './names.js';

export const accessNamespaces = ({ namespace }: Pick<ObjectRef, 'namespace'>): string[] => [
  ...new Set([namespace, controlPlaneNamespace]),
];

/** Finds a Kyma's kubeconfig Secrets: those labelled with its name, or else the one named after it. */
export function accessSecretsAmong<T extends KubeObject>(secrets: T[], ref: ObjectRef): T[] {
  const near = secrets.filter(({ metadata }) => accessNamespaces(ref).includes(metadata.namespace ?? ''));
  const labelled = near.filter(({ metadata }) => metadata.labels?.[labels.kymaName] === ref.name);
  const isNamedAfterKyma = ({ metadata }: T): boolean =>
    metadata.name === ref.name && metadata.namespace === ref.namespace && !metadata.labels?.[labels.kymaName];
  return labelled.length > 0 ? labelled : near.filter(isNamedAfterKyma);
}
