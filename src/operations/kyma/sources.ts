// What Kymas depend on in the control plane. Whoever watches through these shares one watch of each.
import { cachedClient, packed } from '../../engine/cache/cached-client.js';
import type { Source } from '../../engine/cache/watch-cache.js';
import type { Environment } from '../../engine/definition.js';
import { withWriters } from '../../engine/edits.js';
import { type Holder, holderOf, type Lease, leaseId } from '../../engine/lease.js';
import { inShard } from '../../engine/shards.js';
import { kinds } from '../../lib/kube/objects.js';
import type { Kind, KubeClient, KubeObject } from '../../lib/kube/types.js';
import { issuerApiOf } from '../watcher/rules/certificates.js';
import type { KymaFlags } from './flags.js';
import { slimManifest } from './rules/manifest-changes.js';
import { controlPlaneNamespace, kymaKinds, labels } from './rules/names.js';
import type { Installation } from './rules/running.js';
import type { KymaSettings } from './rules/settings.js';
import type { Kyma } from './rules/types.js';
import { settingsOf } from './settings.js';

/** Whole objects of a kind, in the watched namespace. */
export const sourceOf = <T extends KubeObject>(kind: Kind, namespace: string | undefined): Source<T> => ({
  kind,
  namespace,
  keep: withWriters,
});

export const kymaSourceOf = ({ scope, shard }: Pick<KymaSettings, 'scope' | 'shard'>): Source<Kyma> => ({
  ...sourceOf<Kyma>(kymaKinds.Kyma, scope),
  ...inShard(shard),
});

export const manifestSourceOf = ({
  scope,
  shard,
}: Pick<KymaSettings, 'scope' | 'shard'>): Source<Installation> => ({
  kind: kymaKinds.Manifest,
  namespace: scope,
  hasLabels: [labels.kymaName],
  ...inShard(shard),
  keep: slimManifest,
});

/** An annotation can hold an object's whole content, which for a Secret must not stay in the starter. */
const withoutAnnotations = ({ apiVersion, kind, metadata }: KubeObject): KubeObject => ({
  apiVersion,
  kind,
  metadata: { ...metadata, annotations: undefined, managedFields: undefined },
});

export const metadataSourceOf = (kind: Kind, namespace?: string): Source => ({
  kind,
  namespace,
  metadataOnly: true,
  keep: withoutAnnotations,
});

/** The control plane as the watch cache has it, with only this shard's Kymas and Manifests. The gate is not among the sources: it is always read live. */
export function cachedControlPlane({ flags, controlPlane, cache }: Environment<KymaFlags>): KubeClient {
  if (!cache) return controlPlane;
  const { scope, shard } = settingsOf(flags);
  const { Manifest, ModuleReleaseMeta, ModuleTemplate, Watcher } = kymaKinds;
  const ofCertificates = [kinds.Secret, issuerApiOf(flags['cert-management'])?.kind ?? []].flat();
  return cachedClient(controlPlane, cache, [
    kymaSourceOf({ scope, shard }),
    ...[ModuleReleaseMeta, ModuleTemplate, Watcher].map((kind) => sourceOf(kind, scope)),
    { kind: Manifest, namespace: scope, ...inShard(shard), keep: packed, indexLabel: labels.kymaName },
    { ...metadataSourceOf(kinds.Secret, scope), indexLabel: labels.kymaName },
    ...ofCertificates.map((kind) => metadataSourceOf(kind, flags['istio-namespace'])),
    metadataSourceOf(kinds.CustomResourceDefinition),
  ]);
}

export const readLeaseHolder = async ({
  controlPlane,
  leaseNamespace = controlPlaneNamespace,
}: Pick<Environment, 'controlPlane' | 'leaseNamespace'>): Promise<Holder | undefined> =>
  holderOf(await controlPlane.get<Lease>(leaseId(leaseNamespace)));
