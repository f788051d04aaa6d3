import {
  controlPlaneNamespace,
  group,
  kymaKinds,
  labels,
  managedBy,
} from '../../operations/kyma/rules/names.js';
import type { Watcher } from '../../operations/kyma/rules/types.js';
import { asSandbox } from '../kubelet/types.js';
import type { StandIn } from '../types.js';
import { standInWatcherPod } from './pod.js';

/** The Watcher that an installation provides: report each change to the spec of a runtime's Kyma. */
export const kymaWatcher: Watcher = {
  ...kymaKinds.Watcher,
  metadata: { name: 'klm-watcher', namespace: controlPlaneNamespace },
  spec: {
    manager: managedBy.controlPlane,
    labelsToWatch: { [labels.watchedBy]: managedBy.runtime },
    resourceToWatch: { group, version: '*', resource: 'kymas' },
    field: 'spec',
    serviceInfo: { name: 'klm-controller-manager-events', namespace: controlPlaneNamespace, port: 8082 },
    gateway: { selector: { matchLabels: { [`${group}/watcher-gateway`]: 'default' } } },
  },
};

export const runtimeWatchers: StandIn = {
  name: 'runtime-watchers',
  podRunners: () => [standInWatcherPod()],
  seed: ({ controlPlane }) => controlPlane.client.apply(kymaWatcher, asSandbox),
};
