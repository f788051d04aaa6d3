import { finalizers, kymaKinds, managers } from '../../operations/kyma/rules/names.js';
import type { Watcher } from '../../operations/kyma/rules/types.js';
import { holdOf, stalenessOf } from '../../engine/annotations.js';
import { hasFinalizer, idOf, isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { matchesSelector } from '../../lib/kube/selector.js';
import type { Gateway } from '../../operations/watcher/rules/gateway.js';
import { istioKinds } from '../../operations/watcher/rules/names.js';
import {
  virtualServiceFor,
  watcherInputs,
  watcherRefOf,
  watcherStatus,
  whyInvalid,
  type RoutePlan,
  type ShardRoute,
} from '../../operations/watcher/rules/route.js';
import type { Contract } from '../../operations/watcher/rules/settings.js';
import { addFinalizers, removeFinalizers, retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import { classOf, PawlError } from '../../lib/errors.js';
import type { EventRecorder } from '../runner/events.js';
import type { Finding, OperationHandler } from '../../engine/handler.js';

export interface RouteActivities {
  addWatcherFinalizer(ref: ObjectRef): Promise<void>;
  configureVirtualService(ref: ObjectRef): Promise<void>;
  deleteVirtualService(ref: ObjectRef): Promise<void>;
  removeWatcherFinalizer(ref: ObjectRef): Promise<void>;
}

interface RouteDeps {
  controlPlane: KubeClient;
  events: EventRecorder;
  contract: Contract;
  gatewayNamespace: string;
  /** Where Watchers are; undefined for all namespaces. */
  watcherNamespace: string | undefined;
  /** True if runtimes were given an address to dial, so the control plane does not need Istio. */
  meshIsOptional: boolean;
  shard?: ShardRoute;
}

const manager = managers.lifecycle;

export function createRoutes(deps: RouteDeps): {
  handler: OperationHandler<Watcher, RoutePlan>;
  activities: RouteActivities;
  /** Makes or mends a Watcher's VirtualService. */
  configure(this: void, watcher: Watcher): Promise<void>;
} {
  const { controlPlane, events, contract, gatewayNamespace } = deps;
  const read = ({ name, namespace }: ObjectRef): Promise<Watcher | undefined> =>
    controlPlane.get<Watcher>(idOf(kymaKinds.Watcher, name, namespace));
  // This lists Gateways, because discovery would keep answering from its cache after Istio is removed.
  const isRouted = async (): Promise<boolean> =>
    !deps.meshIsOptional ||
    !!(await controlPlane.list(istioKinds.Gateway, { namespace: gatewayNamespace }).catch(ignoreAbsent));

  /** The VirtualService as it must be written; undefined if it is right already, or not needed. */
  async function pendingRoute(watcher: Watcher): Promise<KubeObject | undefined> {
    const fault = whyInvalid(watcher);
    if (fault) throw new PawlError('InvalidSpec', fault, { retryable: false });
    if (!(await isRouted())) return undefined;
    const gateways = (
      await controlPlane.list<Gateway>(istioKinds.Gateway, { namespace: gatewayNamespace })
    ).filter(({ metadata }) => matchesSelector(watcher.spec.gateway.selector, metadata.labels));
    if (gateways.length === 0) {
      throw new PawlError(
        'GatewayNotFound',
        `no Gateway in ${gatewayNamespace} matches spec.gateway.selector`,
      );
    }
    const wanted = virtualServiceFor(watcher, gateways, contract, deps.shard);
    const live = await controlPlane.get(wanted);
    if (!live) return wanted;
    return digestOf(live.spec) === digestOf(wanted.spec) ? undefined : { ...live, spec: wanted.spec };
  }

  async function warnOnFailure(watcher: Watcher, reason: string, work: Promise<unknown>): Promise<void> {
    try {
      await work;
    } catch (error) {
      await events.warning(watcher, reason, error);
      throw error;
    }
  }

  const withWatcher =
    (act: (watcher: Watcher) => Promise<unknown>) =>
    async (ref: ObjectRef): Promise<void> => {
      const watcher = await read(ref);
      if (watcher) await act(watcher);
    };

  async function configure(watcher: Watcher): Promise<void> {
    const route = await pendingRoute(watcher).catch(async (error: unknown) => {
      if (classOf(error) === 'GatewayNotFound')
        await events.warning(watcher, 'WatcherGatewayNotFound', error);
      throw error;
    });
    if (!route) return;
    // Lifecycle Manager's role may create and update VirtualServices, but not patch or apply them.
    if (route.metadata.resourceVersion) await controlPlane.replace(route, { manager });
    else await controlPlane.create(route, { manager });
  }

  /** Lifecycle Manager's role may not watch Gateways or VirtualServices, so only the sweep sees changes. */
  async function findingsFor(ref: ObjectRef): Promise<Finding[]> {
    const watcher = await read(ref);
    if (!watcher || holdOf(watcher)) return [];
    const stale = stalenessOf(watcher, watcherInputs(watcher, contract), new Date());
    const reason =
      stale ?? (await pendingRoute(watcher).then((route) => route && 'the route differs', classOf));
    return reason ? [{ ref, reason }] : [];
  }

  const activities: RouteActivities = {
    addWatcherFinalizer: withWatcher((watcher) =>
      warnOnFailure(
        watcher,
        'AddFinalizerErr',
        addFinalizers(controlPlane, watcher, [finalizers.watcher], manager),
      ),
    ),
    configureVirtualService: withWatcher((watcher) => retryOnConflict(() => configure(watcher))),
    deleteVirtualService: withWatcher(async (watcher) => {
      const { name, namespace } = watcher.metadata;
      if (isDeleting(watcher)) await controlPlane.delete(idOf(istioKinds.VirtualService, name, namespace));
    }),
    removeWatcherFinalizer: withWatcher(async (watcher) => {
      if (!isDeleting(watcher)) return;
      const removal = removeFinalizers(controlPlane, watcher, [finalizers.watcher], manager);
      await warnOnFailure(watcher, 'WatcherFinalizerErr', removal);
    }),
  };

  const handler: OperationHandler<Watcher, RoutePlan> = {
    home: controlPlane,
    read,
    plan: async (ref, watcher) => ({
      operation: !watcher || isDeleting(watcher) ? 'Delete' : 'Reconcile',
      inputs: watcher ? watcherInputs(watcher, contract) : '',
      ref,
      generation: watcher?.metadata.generation,
      hasFinalizer: !!watcher && hasFinalizer(watcher, finalizers.watcher),
      routed: await isRouted(),
    }),
    async report(watcher, report) {
      const status = watcherStatus(watcher, report, new Date());
      if (digestOf(status) === digestOf(watcher.status)) return;
      const { name, namespace } = watcher.metadata;
      const object = { ...idOf(kymaKinds.Watcher, name, namespace), status };
      const write = controlPlane.apply(object, { manager, subresource: 'status' }).catch(ignoreAbsent);
      await warnOnFailure(watcher, 'WatcherStatusUpdate', write);
    },
    sweep: {
      async list() {
        const options = { namespace: deps.watcherNamespace, metadataOnly: true };
        return (await controlPlane.list(kymaKinds.Watcher, options)).map(watcherRefOf);
      },
      probe: async (refs) => (await mapLimited(refs, 8, findingsFor)).flat(),
    },
  };

  return { handler, activities, configure };
}
