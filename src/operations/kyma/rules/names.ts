// These names are Lifecycle Manager's and must not change. Other systems select on them, and a field that it
// applied can be removed only by an apply under the same field manager.
import type { Kind } from '../../../lib/kube/types.js';

export const group = 'operator.kyma-project.io';
const apiVersion = `${group}/v1beta2`;

export const kymaKinds = {
  Kyma: { apiVersion, kind: 'Kyma' },
  Manifest: { apiVersion, kind: 'Manifest' },
  ModuleTemplate: { apiVersion, kind: 'ModuleTemplate' },
  ModuleReleaseMeta: { apiVersion, kind: 'ModuleReleaseMeta' },
  Watcher: { apiVersion, kind: 'Watcher' },
} as const satisfies Record<string, Kind>;

export const controlPlaneNamespace = 'kcp-system';
export const runtimeNamespace = 'kyma-system';
export const runtimeKymaName = 'default';

export const isModuleName = (name: string): boolean =>
  name.length <= 64 && /^[a-z]{3,}(-[a-z]{3,})*$/.test(name);

export const labels = {
  kymaName: `${group}/kyma-name`,
  moduleName: `${group}/module-name`,
  channel: `${group}/channel`,
  controllerName: `${group}/controller-name`,
  mandatory: `${group}/mandatory-module`,
  managedBy: `${group}/managed-by`,
  watchedBy: `${group}/watched-by`,
  skip: `${group}/skip-reconciliation`,
  sync: `${group}/sync`,
  beta: `${group}/beta`,
  internal: `${group}/internal`,
  purpose: `${group}/purpose`,
  component: 'app.kubernetes.io/component',
  runtimeId: 'kyma-project.io/runtime-id',
  instanceId: 'kyma-project.io/instance-id',
  globalAccountId: 'kyma-project.io/global-account-id',
  subaccountId: 'kyma-project.io/subaccount-id',
  plan: 'kyma-project.io/broker-plan-name',
  region: 'kyma-project.io/region',
  platformRegion: 'kyma-project.io/platform-region',
} as const;

export const annotations = {
  domain: 'skr-domain',
  fqdn: `${group}/fqdn`,
  componentName: `${group}/ocm-component-name`,
  unmanaged: `${group}/is-unmanaged`,
  clusterScoped: `${group}/is-cluster-scoped`,
  injectData: `${group}/inject-data-from-kcp`,
  disclaimer: `${group}/managed-by-reconciler-disclaimer`,
  syncedRef: 'sync-oci-ref',
  ownedBy: `deprecated-${group}/owned-by`,
  legacyOwnedBy: `${group}/owned-by`,
} as const;

export const finalizers = {
  kyma: `${group}/Kyma`,
  purge: `${group}/purge-finalizer`,
  manifest: 'declarative.kyma-project.io/finalizer',
  moduleResource: 'resource.kyma-project.io/finalizer',
  labelRemoval: 'label-removal-finalizer',
  watcher: `${group}/watcher`,
  mandatory: `${group}/mandatory-module`,
} as const;

export const managers = {
  lifecycle: 'lifecycle-manager',
  operator: `${group}/lifecycle-manager`,
  applier: 'declarative.kyma-project.io/applier',
  moduleResource: 'resource.kyma-project.io/finalizer',
  catalog: 'catalog-sync',
  syncContext: 'kyma-sync-context',
} as const;

/** Values of the `managed-by` label. */
export const managedBy = { controlPlane: 'lifecycle-manager', runtime: 'kyma' } as const;
