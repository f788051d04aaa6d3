// What every runtime gets besides its modules and the watcher.
import type { KubeObject, Secret } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { keepMarkOf } from '../../../lib/retention.js';
import { fingerprintOf } from '../../../lib/kube/fingerprint.js';
import { foreignAnnotations } from '../../../engine/annotations.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { labelIsTrue } from './catalog.js';
import {
  annotations,
  group,
  kymaKinds,
  labels,
  managedBy,
  managers,
  runtimeKymaName,
  runtimeNamespace,
} from './names.js';
import type { Part } from './plan.js';
import type { KymaSettings } from './settings.js';
import type { Kyma, KymaStatus } from './types.js';

export const runtimeLabels = { [labels.managedBy]: managedBy.runtime };
export const runtimeKymaId = idOf(kymaKinds.Kyma, runtimeKymaName, runtimeNamespace);

const crdId = (plural: string): KubeObject => idOf(kinds.CustomResourceDefinition, `${plural}.${group}`);
export const syncedCrds = {
  kyma: crdId('kymas'),
  template: crdId('moduletemplates'),
  meta: crdId('modulereleasemetas'),
};

export const partManagers: Record<Part, string> = {
  namespace: managers.syncContext,
  crds: managers.lifecycle,
  pullSecret: managers.lifecycle,
  catalog: managers.catalog,
  watcher: managers.lifecycle,
};

/** Whether the runtime gets anything but modules. */
export const syncsRuntime = (kyma: Kyma, settings: Pick<KymaSettings, 'remote'>): boolean =>
  settings.remote && (kyma.metadata.labels?.[labels.sync] === undefined || labelIsTrue(kyma, labels.sync));

/** A fleet shares these copies, so each is made, and hashed, once per version of its source. */
function memoized<T extends object, R>(compute: (source: T) => R): (source: T) => R {
  const results = new WeakMap<T, R>();
  return (source) => {
    if (!results.has(source)) results.set(source, compute(source));
    return results.get(source) as R;
  };
}

export const namespaceObject: KubeObject = {
  ...kinds.Namespace,
  metadata: {
    name: runtimeNamespace,
    labels: {
      ...runtimeLabels,
      'istio-injection': 'enabled',
      'namespaces.warden.kyma-project.io/validate': 'enabled',
    },
  },
};

export const crdCopy = memoized((crd: KubeObject): KubeObject => ({
  ...kinds.CustomResourceDefinition,
  metadata: { name: crd.metadata.name, labels: runtimeLabels },
  spec: { ...(crd.spec as object), conversion: { strategy: 'None' } },
}));

/** A mark that keeps the source in the control plane says nothing about its copies. */
const withoutKeepMarks = (marks: Record<string, string> = {}): Record<string, string> =>
  Object.fromEntries(
    Object.entries(marks).filter(
      ([key, value]) => !keepMarkOf({ metadata: { annotations: { [key]: value } } }),
    ),
  );

function copiedMetadata(source: KubeObject, namespace: string): KubeObject['metadata'] {
  const { 'kubectl.kubernetes.io/last-applied-configuration': _, ...copied } = withoutKeepMarks(
    foreignAnnotations(source),
  );
  return {
    name: source.metadata.name,
    namespace,
    labels: { ...withoutKeepMarks(source.metadata.labels), ...runtimeLabels },
    annotations: Object.keys(copied).length > 0 ? copied : undefined,
  };
}

export const pullSecretCopy = (secret: Secret): Secret => ({
  ...kinds.Secret,
  metadata: copiedMetadata(secret, runtimeNamespace),
  type: secret.type,
  data: secret.data,
});

export const catalogCopier = (namespace: string): ((source: KubeObject) => KubeObject) =>
  memoized((source) => {
    const { apiVersion, kind, spec } = source;
    return { apiVersion, kind, metadata: copiedMetadata(source, namespace), spec };
  });

export const partAnnotation = (part: Part): string => `pawl.dev/applied-${part.toLowerCase()}`;

const contentDigest = memoized((object: KubeObject) => digestOf(object));

/** Covers what was wanted and how it looked once applied, so a change on either side changes it. */
export const partDigest = (part: Part, desired: KubeObject[], live: (KubeObject | undefined)[]): string =>
  digestOf([desired.map(contentDigest), live.map((object) => fingerprintOf(object, partManagers[part]))]);

export const catalogFingerprintAnnotation = 'pawl.dev/catalog-fingerprint';

/** Covers only how the copies look, so it tells drift from a change of the catalog. */
export const catalogFingerprintOf = (copies: KubeObject[]): string =>
  digestOf(copies.map((live) => fingerprintOf(live, managers.catalog)).sort());

/** The metadata that the runtime's own Kyma must carry. */
export function runtimeKymaMetadata(kyma: Kyma, contract: KymaSettings['watcherContract']): KubeObject {
  const owner = `${kyma.metadata.namespace}/${kyma.metadata.name}`;
  const copied = Object.entries(kyma.metadata.labels ?? {}).filter(([key]) =>
    ([labels.runtimeId, labels.globalAccountId, labels.subaccountId] as string[]).includes(key),
  );
  const legacy = contract === 'v1';
  return {
    ...runtimeKymaId,
    metadata: {
      ...runtimeKymaId.metadata,
      labels: {
        ...Object.fromEntries(copied),
        ...runtimeLabels,
        [labels.watchedBy]: legacy ? managedBy.controlPlane : managedBy.runtime,
      },
      annotations: { [annotations.ownedBy]: owner, ...(legacy && { [annotations.legacyOwnedBy]: owner }) },
    },
  };
}

export const carriesMetadata = (live: KubeObject, { metadata }: KubeObject): boolean =>
  (['labels', 'annotations'] as const).every((field) =>
    Object.entries(metadata[field] ?? {}).every(([key, value]) => live.metadata[field]?.[key] === value),
  );

/** The two fields that the runtime's own Kyma decides. */
export const runtimeSpecDigest = ({ spec }: Pick<Kyma, 'spec'>): string =>
  digestOf([spec.channel, spec.modules ?? []]);

/** The status as the runtime's users see it: no Manifests, and templates where they can find them. */
export const runtimeStatus = (status: KymaStatus): KymaStatus => ({
  ...status,
  modules: status.modules?.map(({ manifest: _, template, ...module }) => ({
    ...module,
    template: template && { ...template, metadata: { ...template.metadata, namespace: runtimeNamespace } },
  })),
});
