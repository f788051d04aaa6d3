// Crossplane's names. Providers, dashboards and Crossplane's own controllers rely on them.
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import type { PackageKind, PackageRef } from './types.js';

const group = 'pkg.crossplane.io';
const apiVersion = `${group}/v1`;

export const packageKinds = {
  provider: { apiVersion, kind: 'Provider' },
  configuration: { apiVersion, kind: 'Configuration' },
  function: { apiVersion, kind: 'Function' },
} as const satisfies Record<PackageKind, Kind>;

export const revisionKinds = {
  provider: { apiVersion, kind: 'ProviderRevision' },
  configuration: { apiVersion, kind: 'ConfigurationRevision' },
  function: { apiVersion, kind: 'FunctionRevision' },
} as const satisfies Record<PackageKind, Kind>;

export const packageKindNames = Object.keys(packageKinds) as PackageKind[];

export const isPackageKind = (kind: string | undefined): boolean =>
  !!kind && Object.hasOwn(packageKinds, kind);

/** Of a package, a revision or a reference to a package. */
export const hasRuntime = ({ kind }: { kind: string }): boolean => !/^configuration/i.test(kind);

export const lockId: KubeObject = {
  apiVersion: `${group}/v1beta1`,
  kind: 'Lock',
  metadata: { name: 'lock' },
};
export const runtimeConfigKind: Kind = { apiVersion: `${group}/v1beta1`, kind: 'DeploymentRuntimeConfig' };

export const labels = {
  package: `${group}/package`,
  revision: `${group}/revision`,
  provider: `${group}/provider`,
  function: `${group}/function`,
  family: `${group}/provider-family`,
} as const;

export const annotations = {
  paused: 'crossplane.io/paused',
  /** On a revision: its image's full digest. */
  digest: 'pawl.dev/digest',
  /** On a revision: the `desiredState` that Pawl last set or planned from. A person set any other. */
  state: 'pawl.dev/state',
  /** On a revision: what its package depends on, as JSON. */
  dependsOn: 'pawl.dev/depends-on',
  /** On a revision, while it writes the objects that its status lists. */
  claiming: 'pawl.dev/claiming',
  /** On a revision: the objects that it found in the cluster and made its own. */
  adopted: 'pawl.dev/adopted',
  /** On a controlling revision: the fingerprint of its objects just after it wrote them. */
  fingerprint: 'pawl.dev/fingerprint',
  /** On a revision: the objects that only earlier revisions shipped, and that stay. */
  kept: 'pawl.dev/kept',
  /** On a revision: digests of the keys of the objects that it ships with an annotation that keeps them. */
  shippedToKeep: 'pawl.dev/shipped-to-keep',
  /** On a revision that ships no objects, since Crossplane drops an empty list from its status. */
  empty: 'pawl.dev/empty',
  /** On a package that Pawl created as a dependency: the first package that needed it. */
  requiredBy: 'pawl.dev/required-by',
  /** On a Deployment: the digest of the pod template as rendered, and the one that was adopted in its place. */
  pods: 'pawl.dev/pods',
} as const;

export const revisionFinalizer = 'revision.pkg.crossplane.io';
export const packageFinalizer = 'pawl.dev/package';
/** Kubernetes refuses to delete this namespace, so the garbage collector never takes what it owns. */
export const anchorNamespace = 'kube-system';
export const rootSecretName = 'crossplane-root-ca';
export const webhookPort = 9443;

export const packageRef = (kind: PackageKind, name: string): PackageRef => ({ kind, namespace: '', name });

export const dnsLabel = (text: string): string =>
  text
    .replace(/[./:]/g, '-')
    .replace(/[^a-z0-9-]/g, '')
    .slice(0, 63)
    .replace(/^-+|-+$/g, '');

export const revisionName = (packageName: string, digest: string): string =>
  dnsLabel(`${packageName.slice(0, 50)}-${digest.replace(/^\w+:/, '').slice(0, 12)}`);

export const defaultServiceName = ({ metadata }: KubeObject): string => dnsLabel(metadata.name);

/** A function serves, and calls nobody. */
export const certificateUsesOf = ({ kind }: KubeObject): ('client' | 'server')[] =>
  kind === 'Function' ? ['server'] : ['client', 'server'];

export const secretName = ({ metadata }: KubeObject, use: 'server' | 'client'): string =>
  `${metadata.name}-tls-${use}`;

/** Generated manifests all give their webhook configurations one name, so each package's gets its own. */
export const webhookConfigurationName = ({ kind, metadata }: KubeObject): string =>
  `crossplane-${kind.toLowerCase()}-${metadata.name}`;

/** Each package has its own field manager, so the API server refuses a second package's claim. */
export const fieldManagerOf = ({ kind, metadata }: KubeObject): string =>
  `pawl/${kind.toLowerCase()}/${metadata.name}`.slice(0, 128);
