// What each scenario of Lifecycle Manager's suite needs before it runs. The numbers are docs/reference/compatibility.md's.
import type { KubeObject } from '../../../src/lib/kube/types.js';
import type { Version } from './catalog.js';

export interface Scenario {
  /** The title of its Ginkgo container. */
  focus: string;
  versions?: Version[];
  releases?: object[];
  args?: string[];
  /** Files among the suite's test data, for the control plane. */
  secrets?: string[];
  privateRegistry?: boolean;
  /** The step at which Pawl differs on purpose. */
  pawlFailsAt?: string;
  /** How long it may take, since most of its steps would wait for ever. Default 8. */
  minutes?: number;
  /** Edits Lifecycle Manager's own objects. */
  change?(objects: KubeObject[]): void;
}

const named = (name: string) => (parts) =>
  void (parts.workload.metadata.name = `template-operator-${name}-controller-manager`);
const current = { version: '1.0.5' };
const older = { version: '1.0.0-e2e', change: named('v1') };
const newer = { version: '2.0.0-e2e', change: named('v2') };
const regular = ({ version, name }: Version) => ({ name, channels: { regular: version } });
const released = (version: Version) => ({ versions: [version], releases: [regular(version)] });
const upgrade = (from: Version, to: Version) => ({
  versions: [from, to],
  releases: [{ channels: { fast: to.version, regular: from.version } }],
});
const standard = released(current);
const twoChannels = upgrade(older, newer);
const three = { versions: [current, older, newer], releases: [regular(older)] };
const clusterScoped = released({ ...current, change: ({ crd }) => void (crd.spec.scope = 'Cluster') });

function decoupled(workload: 'deployment' | 'statefulset') {
  const warning = {
    ...{ version: `1.0.0-warning-${workload}`, workload },
    change({ container }) {
      container.args = ['--leader-elect', '--final-state=Warning', '--final-deletion-state=Warning'];
    },
  };
  const broken = {
    ...{ name: 'template-operator-misconfigured', version: `1.0.0-misconfigured-${workload}`, workload },
    change({ container, workload: { spec } }) {
      container.image = 'non-working/path:0.0.1';
      if (workload === 'deployment') spec.progressDeadlineSeconds = 60;
    },
  };
  return { versions: [warning, broken], releases: [regular(warning), regular(broken)] };
}

function withNewApi(parts) {
  const { crd, defaultCr } = parts;
  const [first] = crd.spec.versions;
  newer.change(parts);
  first.storage = false;
  crd.spec.versions.push({ name: 'v1beta1', served: true, storage: true, schema: first.schema });
  defaultCr.apiVersion = 'operator.kyma-project.io/v1beta1';
}

const windows = {
  ...upgrade(older, { ...newer, config: { requiresDowntime: true } }),
  change(objects) {
    const at = (hours) => new Date(Date.now() + hours * 3_600_000).toISOString().replace(/\.\d+/, '');
    const rule = (region, hours) => ({
      match: { region },
      windows: [{ begin: at(hours), end: at(hours + 2) }],
    });
    const policy = JSON.stringify({ rules: [rule('asia', 0), rule('europe', 24)], default: {} });
    objects.find(({ kind }) => kind === 'ConfigMap').data['policy.json'] = policy;
  },
};

const smokeTest = (version: Version) => ({
  ...version,
  version: version.version.replace('e2e', 'smoke-test'),
  config: { mandatory: true },
});
const mandatory = {
  versions: [smokeTest(older), smokeTest(newer)],
  releases: [{ mandatory: { version: smokeTest(older).version } }],
};

const deployer = { ...older, name: 'deployer' };
const forAccount = (name?: string, account = 'f6e5d4c3-b2a1-9087-6543-210fedcba987') => ({
  name,
  channels: { fast: older.version, regular: older.version },
  kymaSelector: {
    matchExpressions: [{ key: 'kyma-project.io/global-account-id', operator: 'In', values: [account] }],
  },
});
const restricted = (names: string) => [`--restricted-default-modules=${names}`];
const blocking = 'Blocking Module Deletion With';

export const scenarios: Record<number, Scenario> = {
  1: { focus: 'Enqueue Event from Watcher' },
  2: {
    focus: 'Watcher Zero Downtime',
    minutes: 16,
    args: [
      '--kyma-requeue-success-interval=1s',
      '--istio-gateway-server-cert-switch-grace-period=30s',
      '--istio-gateway-secret-requeue-success-interval=1s',
    ],
    change(objects) {
      const { spec } = objects.find(({ metadata }) => metadata.name === 'klm-watcher-serving');
      Object.assign(spec, { duration: '1h', renewBefore: '59m' });
    },
  },
  3: { focus: 'Self Signed Certificate Rotation', ...three, args: ['--self-signed-cert-renew-buffer=30s'] },
  4: {
    focus: 'Gateway Secret Server Cert Close To Expiry Metric',
    args: ['--istio-gateway-secret-requeue-success-interval=1s'],
  },
  5: { focus: 'KCP Kyma CR Deprovision With Foreground Propagation', ...standard },
  6: { focus: 'KCP Kyma CR Deprovision With Background Propagation', ...standard },
  7: { focus: 'Module Status Decoupling With Deployment', ...decoupled('deployment') },
  8: { focus: 'Module Status Decoupling With StatefulSet', ...decoupled('statefulset') },
  9: {
    focus: 'Module Without Default CR',
    ...released({ version: '1.0.0-no-default-cr', config: { defaultCR: undefined } }),
  },
  10: { focus: 'Module Keep Consistent After Deploy', ...standard },
  11: { focus: 'Manifest Skip Reconciliation Label', ...standard },
  12: { focus: 'Labelling SKR resources', ...standard },
  13: { focus: 'Unmanaging Kyma Module', ...standard },
  14: { focus: 'Module Upgrade By Channel Switch', ...twoChannels },
  15: { focus: 'Module with ModuleReleaseMeta Upgrade By New Version', ...twoChannels },
  16: { focus: 'Kyma Module with ModuleReleaseMeta Upgrade Under Deletion', ...twoChannels },
  17: {
    focus: 'Module API Upgrade Under Blocked Deletion',
    ...upgrade(older, { ...newer, change: withNewApi }),
  },
  18: { focus: 'Non Blocking Kyma Module Deletion', ...upgrade(current, newer) },
  19: { focus: 'Non Blocking Module Deletion With Only Default CR', ...standard },
  20: { focus: `${blocking} Multiple Module CRs with Ignore Policy`, ...standard },
  21: { focus: `${blocking} Multiple Module CRs with CreateAndDelete Policy`, ...standard },
  22: { focus: `${blocking} Default CR With Finalizer with CreateAndDelete Policy`, ...standard },
  23: { focus: `${blocking} Module CRs in Different Namespaces with Ignore Policy`, ...standard },
  24: { focus: `${blocking} Module CRs in Different Namespaces with CreateAndDelete Policy`, ...standard },
  25: { focus: `${blocking} Cluster-Scoped CRs with Ignore Policy`, ...clusterScoped },
  26: { focus: `${blocking} Cluster-Scoped CRs with CreateAndDelete Policy`, ...clusterScoped },
  27: { focus: 'ModuleReleaseMeta Sync', ...twoChannels },
  28: {
    ...{ focus: 'ModuleReleaseMeta Watch Trigger', ...standard },
    args: [
      ...['success', 'warning', 'error'].map((state) => `--kyma-requeue-${state}-interval=1h`),
      ...['--kyma-requeue-busy-interval=1s', '--module-upgrade-rollout-max-delay=10s'],
    ],
  },
  29: { focus: 'ModuleReleaseMeta Not Allowed Installation', ...twoChannels },
  30: { focus: 'Maintenance Windows - Wait for Maintenance Window', ...windows },
  31: { focus: 'Maintenance Windows - No Wait .* on Initial Installation', ...windows },
  32: { focus: 'Maintenance Windows - No Wait .* on Skip', ...windows },
  33: { focus: 'Mandatory Module Installation and Deletion', ...mandatory },
  34: { focus: 'Mandatory Module Metrics', ...mandatory, versions: [smokeTest(older)] },
  35: { focus: 'Manage Module Metrics', ...three, args: ['--metrics-cleanup-interval=1'] },
  // Go's FIPS mode is not Node's, and Pawl's metric says so.
  36: { focus: 'FIPS Mode metric', minutes: 3, pawlFailsAt: 'When KLM is initialized' },
  37: { focus: 'Misconfigured Kyma Secret', ...standard },
  38: { focus: 'KCP Kyma Module status on SKR connection lost', ...twoChannels },
  39: { focus: 'SKR client cache get evicted', ...twoChannels },
  40: { focus: 'RBAC Privileges' },
  41: { focus: 'OCI Registry Credentials Secret', ...standard, privateRegistry: true },
  // 42 pulls a module from a public registry.
  43: {
    ...{ focus: 'SKR Image Pull Secret Sync', ...twoChannels, versions: three.versions },
    args: ['--skr-image-pull-secret=some-special-image-pull-secret'],
  },
  44: { focus: 'Restricted Module Catalog Sync', ...released(deployer), args: restricted('deployer') },
  45: {
    focus: 'Restricted Modules',
    versions: [older, { ...deployer, change: named('deployer') }],
    releases: [{ ...forAccount(), kymaSelector: undefined }, forAccount('deployer')],
    args: restricted('deployer,some-restricted-module'),
  },
  46: {
    focus: '1 Deployer Module Image Pull Secret Injection',
    versions: [
      { ...deployer, ships: ['skr-deployer-image-pull-secret', 'skr-deployer-non-inject-pull-secret'] },
    ],
    releases: [forAccount('deployer')],
    secrets: ['kcp-deployer-image-pull-secret', 'kcp-deployer-non-inject-pull-secret'],
    args: restricted('deployer'),
  },
  47: {
    focus: '2 Block Non Deployer Module Image Pull Secret Injection',
    versions: [{ ...older, name: 'not-deployer', ships: ['skr-deployer-image-pull-secret'] }, deployer],
    releases: [forAccount('not-deployer'), forAccount('deployer', '00000000-0000-0000-0000-000000000000')],
    secrets: ['kcp-not-deployer-image-pull-secret'],
    args: restricted('deployer,not-deployer'),
  },
};
