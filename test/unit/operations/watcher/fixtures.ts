import { shippedResources } from '../../../../src/operations/watcher/rules/resources.js';
import { kymaWatcher } from '../../../../src/sandbox/watcher/index.js';

export const DAY = 86_400_000;
export const day = (count: number) => new Date(Date.UTC(2030, 0, 1) + count * DAY);

export const watcherWith = (spec = {}, metadata = {}) => ({
  ...kymaWatcher,
  metadata: { ...kymaWatcher.metadata, ...metadata },
  spec: { ...kymaWatcher.spec, ...spec },
});

export const gatewayWith = (...servers) => ({
  apiVersion: 'networking.istio.io/v1beta1',
  kind: 'Gateway',
  metadata: { name: 'klm-watcher', namespace: 'kcp-system' },
  spec: { servers },
});

export const runtimeSettings = {
  resources: shippedResources,
  syncNamespace: 'sync',
  gateway: { host: 'listener.test', port: 9443 },
  contract: 'v2',
  image: 'registry.test/watcher:1',
  limits: { cpu: '0.1', memory: '200Mi' },
  servicePort: 443,
};
