import { groupKindOf } from '../objects.js';
import type { Kind, KubeObject } from '../types.js';

export interface CrdVersion {
  name: string;
  served?: boolean;
  schema?: { openAPIV3Schema?: unknown };
  subresources?: { status?: object; scale?: { specReplicasPath?: unknown } };
}

export interface Crd extends KubeObject {
  spec?: {
    group?: string;
    scope?: string;
    names?: { kind?: string; plural?: string };
    versions?: CrdVersion[];
  };
}

export const isCrd = (kind: Kind): boolean =>
  groupKindOf(kind) === 'CustomResourceDefinition.apiextensions.k8s.io';

export const isNamespace = (kind: Kind): boolean => groupKindOf(kind) === 'Namespace';

export const isApiService = (kind: Kind): boolean =>
  groupKindOf(kind) === 'APIService.apiregistration.k8s.io';

export const isWebhookConfiguration = (kind: Kind): boolean =>
  /^(Validating|Mutating)WebhookConfiguration\.admissionregistration\.k8s\.io$/.test(groupKindOf(kind));

/** Whether an object of this kind makes the API server call a workload in the cluster. */
export const isHook = (kind: Kind): boolean => isWebhookConfiguration(kind) || isApiService(kind);

/** The CRDs among these objects, by the `Kind.group` that each defines. */
export const crdsIn = (objects: readonly KubeObject[]): Map<string, Crd> =>
  new Map(objects.filter(isCrd).map((crd: Crd) => [`${crd.spec?.names?.kind}.${crd.spec?.group}`, crd]));

export function kindsServedBy({ spec }: Crd): Kind[] {
  const versions = Array.isArray(spec?.versions) ? spec.versions : [];
  return versions
    .filter((version) => version?.served)
    .map(({ name }) => ({ apiVersion: `${spec?.group}/${name}`, kind: spec?.names?.kind ?? '' }));
}

/** The version of a CRD that serves this resource. */
export function versionIn(crd: Crd | undefined, { apiVersion }: Kind): CrdVersion | undefined {
  const versions = Array.isArray(crd?.spec?.versions) ? crd.spec.versions : [];
  return versions.find((version) => version?.served && `${crd?.spec?.group}/${version.name}` === apiVersion);
}
