// A Watcher's VirtualService, which leads its events from the gateway to the component that wants them.
import type { KubeObject } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { PawlError } from '../../../lib/errors.js';
import type { State, Watcher } from '../../kyma/rules/types.js';
import { describe, isDeleting, stampCondition } from '../../../lib/kube/objects.js';
import type { ObjectRef, Plan, Report } from '../../../engine/operation.js';
import { isPort, type Gateway } from './gateway.js';
import { istioKinds } from './names.js';
import type { Contract } from './settings.js';
import { managerOf, recipientOf, whyNoWebhook } from './webhooks.js';

export interface RoutePlan extends Plan {
  operation: 'Reconcile' | 'Delete';
  ref: ObjectRef;
  generation?: number;
  hasFinalizer: boolean;
  /** False on an installation with no Istio, whose runtimes dial the listener directly. */
  routed: boolean;
}

export const watcherRefOf = ({ metadata: { namespace = '', name } }: KubeObject): ObjectRef => ({
  kind: 'watcher',
  namespace,
  name,
});

export const watcherInputs = (watcher: Watcher, contract: Contract): string =>
  digestOf([watcher.spec, managerOf(watcher), watcher.metadata.generation, isDeleting(watcher), contract]);

export function whyInvalid(watcher: Watcher): string | undefined {
  const { name, namespace, port } = watcher.spec.serviceInfo;
  if (!managerOf(watcher)) return 'spec.manager is empty, and there is no managed-by label';
  if (!name || !namespace) return 'spec.serviceInfo needs a name and a namespace';
  if (!isPort(port)) return 'spec.serviceInfo.port must be from 1 to 65535';
  return whyNoWebhook(watcher);
}

export interface ShardRoute {
  name: string;
  service?: Watcher['spec']['serviceInfo'];
}

/** With a shard, it is a second VirtualService, which leads that shard's path to its own listener. */
export function virtualServiceFor(
  watcher: Watcher,
  gateways: Gateway[],
  contract: Contract,
  shard?: ShardRoute,
): KubeObject {
  const { namespace, uid = '' } = watcher.metadata;
  const { serviceInfo } = watcher.spec;
  const suffix = shard ? `-${shard.name}` : '';
  const name = watcher.metadata.name + suffix;
  const service = shard?.service ?? { ...serviceInfo, name: serviceInfo.name + suffix };
  const hosts = gateways.flatMap((gateway) => {
    const own = gateway.spec?.servers?.flatMap((server) => server.hosts ?? []) ?? [];
    if (own.length === 0) throw new PawlError('InvalidGateway', `${describe(gateway)} has no hosts`);
    return own;
  });
  const versions = [...new Set(['v2', contract])];
  const destination = {
    host: `${service.name}.${service.namespace}.svc.cluster.local`,
    port: { number: service.port },
  };
  const owner = { apiVersion: watcher.apiVersion, kind: watcher.kind, name: watcher.metadata.name, uid };
  return {
    ...istioKinds.VirtualService,
    metadata: { name, namespace, ownerReferences: [owner] },
    spec: {
      gateways: gateways.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`),
      hosts: [...new Set(hosts)],
      http: [
        {
          name: `${namespace}/${name}`,
          match: versions.map((version) => ({
            uri: { prefix: `/${version}/${recipientOf(watcher, shard?.name)}/event` },
          })),
          route: [{ destination }],
        },
      ],
    },
  };
}

function stateOf(watcher: Watcher, { progress, plan }: Report<RoutePlan>): State {
  if (progress.state === 'Held') return 'Warning';
  if (progress.error) return 'Error';
  if (isDeleting(watcher) || plan?.operation === 'Delete') return 'Deleting';
  return progress.state === 'Succeeded' ? 'Ready' : 'Processing';
}

export function watcherStatus(watcher: Watcher, report: Report<RoutePlan>, now: Date): Watcher['status'] {
  const state = stateOf(watcher, report);
  const observedGeneration = report.plan?.generation ?? watcher.metadata.generation;
  const condition = {
    type: 'VirtualService',
    status: state === 'Ready' ? 'True' : state === 'Error' ? 'False' : 'Unknown',
    reason: 'Ready',
    message: state === 'Ready' ? 'VirtualService is configured' : 'VirtualService is not configured',
    observedGeneration,
  } as const;
  const conditions =
    report.plan?.routed === false ? [] : [stampCondition(condition, watcher.status?.conditions, now)];
  return { state, conditions, observedGeneration };
}
