import { kymaKinds, labels } from '../../../../src/operations/kyma/rules/names.js';

const namespace = 'kcp-system';
export const now = new Date('2030-01-07T12:00:00Z');

export const kymaOf = (spec = {}, metadata = {}, status = undefined) => ({
  ...kymaKinds.Kyma,
  metadata: { name: 'kyma', namespace, uid: 'kyma-uid', generation: 1, ...metadata },
  spec: { channel: 'regular', ...spec },
  status,
});

export const metaOf = (name, channels, spec = {}, metadata = {}) => ({
  ...kymaKinds.ModuleReleaseMeta,
  metadata: { name, namespace, ...metadata },
  spec: {
    moduleName: name,
    ocmComponentName: `example.com/${name}`,
    channels: channels && Object.entries(channels).map(([channel, version]) => ({ channel, version })),
    ...spec,
  },
});

export const templateOf = (name, version, spec = {}, metadata = {}) => ({
  ...kymaKinds.ModuleTemplate,
  metadata: { name: `${name}-${version}`, namespace, uid: `${name}-${version}`, generation: 1, ...metadata },
  spec: { moduleName: name, version, ...spec },
});

export const legacyTemplateOf = (name, version, spec = {}, metadata = {}) => ({
  ...kymaKinds.ModuleTemplate,
  metadata: {
    name: `${name}-legacy-${version}`,
    namespace,
    labels: { [labels.moduleName]: name },
    ...metadata,
  },
  spec: {
    channel: 'regular',
    descriptor: {
      meta: { schemaVersion: 'v2' },
      component: { name: `example.com/${name}`, version, repositoryContexts: [], resources: [] },
    },
    ...spec,
  },
});

export const entry = (name) => ({ group: '', version: 'v1', kind: 'ConfigMap', name, namespace: 'default' });

export const manifestOf = (
  module,
  { version = '1.0.0', synced = ['a'], labels: more = {}, ...metadata } = {},
) => ({
  ...kymaKinds.Manifest,
  metadata: {
    name: `kyma-${module}`,
    namespace,
    uid: module,
    creationTimestamp: '2030-01-01T00:00:00Z',
    labels: {
      [labels.moduleName]: module,
      ...(more[labels.mandatory] ? {} : { [labels.channel]: 'regular' }),
      ...more,
    },
    ...metadata,
  },
  spec: { remote: true, version, install: { name: 'raw-manifest', source: { ref: `sha256:${version}` } } },
  status: { state: 'Ready', synced: synced.map(entry) },
});

export const contextOf = (entries, kyma = kymaOf(), settings = {}) => ({
  kyma,
  now,
  catalog: {
    metas: entries.filter(({ kind }) => kind === 'ModuleReleaseMeta'),
    templates: entries.filter(({ kind }) => kind === 'ModuleTemplate'),
  },
  settings: {
    restrictedModules: [],
    failAfterMs: 0,
    windows: { policy: { unreadable: 'no file' }, minMs: 0 },
    ...settings,
  },
});
