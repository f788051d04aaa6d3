import { cleanupFailure } from '../../operations/shoot/rules/codes.js';
import type { CleanupStage } from '../../operations/shoot/rules/control-plane/cleanup.js';
import { extensionTargets, type ExtensionTarget } from '../../operations/shoot/rules/extensions/targets.js';
import type { Part, ShootOperation, ShootRef } from '../../operations/shoot/rules/plan.js';
import { classOf } from '../../lib/errors.js';
import { actionsFor, groundwork, write } from './actions.js';
import { deleteNames } from './names.js';
import {
  graphOf,
  onlyIf,
  skipping,
  startOf,
  task,
  type Action,
  type ShootStep,
  type Task,
  type TaskId,
} from './tasks.js';

const apiServerAndClients = ['kube-scheduler', 'kube-controller-manager', 'kube-apiserver'] as const;

/** Makes a timeout permit forced deletion, so a shoot whose control plane never starts can be deleted. */
const forceableOnTimeout = (each: Task): Task => ({
  ...each,
  run: (context) =>
    each.run(context).catch((error: unknown) => {
      throw classOf(error) === 'TimedOut' ? cleanupFailure(error) : error;
    }),
});

/** Restores the namespace and cloud account, which the extensions need until they have cleaned up. */
function preparation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { namespace, account, secrets, references } = groundwork(shoot, run);
  const { creation, remains } = run;
  const neverReached = creation === 'begun';
  return onlyIf(remains?.namespace, [
    ...skipping(neverReached, [namespace, secrets]),
    ...onlyIf(!neverReached || remains?.parts.includes('infrastructure'), [account]),
    ...skipping(creation !== undefined, [references]),
  ]);
}

/**
 * Wakes the control plane and empties the shoot, so that its load balancers and disks are released. A
 * deletion never waits for something that the creation did not get to work: a shoot whose API server never
 * answered holds nothing, and one that was never finished is emptied without its controllers.
 */
function cleaning(shoot: ShootRef, run: ShootOperation): Task[] {
  const { wait, advance, rollout, reconciliation, ...actions } = actionsFor(shoot, run);
  const { workers, creation, remains, skipCleanup } = run;
  const unfinished = creation !== undefined;
  const service = actions.service();
  const etcd = rollout('etcd-main');
  const apiServer = rollout('kube-apiserver');
  const components = reconciliation('controlPlane');
  const access = write((work) => work.deployShootAccess(shoot));
  const connection = wait(2, (waits) => waits.awaitShootConnection(shoot));
  const managerActive = wait(5, (waits) => waits.awaitControllerManagerActive(shoot));
  const clean = (stage: CleanupStage): Action =>
    advance(10, (work) => work.cleanShoot(shoot, stage, skipCleanup));
  const tasks = [
    task('service', ['account', 'secrets', 'references'], service.ask),
    task('serviceReady', ['service'], service.answer),
    task('internalDns', ['serviceReady'], actions.record('internalDns'), unfinished),
    task('etcd', ['account', 'secrets', 'references'], etcd.ask),
    task('etcdData', ['etcd'], actions.data()),
    task('etcdReady', ['etcdData'], etcd.answer),
    task('apiServer', ['etcdReady', 'serviceReady'], apiServer.ask),
    task('apiServerReady', ['apiServer'], apiServer.answer),
    ...skipping(
      !workers || unfinished,
      onlyIf(remains?.controlPlaneExtension, [
        task('components', ['apiServerReady'], components.ask),
        task('componentsReady', ['components'], components.answer),
      ]),
    ),
    task('access', ['internalDns', 'apiServerReady'], access),
    task('connection', ['access'], connection),
    task('webhooks', ['connection', 'kymaAccess'], clean('webhooks')),
    ...skipping(
      unfinished,
      onlyIf(remains?.controllerManager, [
        task('controllerManager', ['componentsReady', 'connection'], rollout('kube-controller-manager').ask),
        task('controllerManagerActive', ['webhooks', 'controllerManager'], managerActive),
      ]),
    ),
    task('apis', ['controllerManagerActive'], clean('extendedApis'), skipCleanup),
    task('cleaned', ['apis'], clean('resources')),
  ];
  return skipping(creation === 'begun', onlyIf(remains?.cleanable, tasks));
}

function destruction(shoot: ShootRef, run: ShootOperation): Task[] {
  const { removal, recordRemoval, ...actions } = actionsFor(shoot, run);
  const { workers, remains } = run;
  const exists = (part: Part): boolean => !!remains?.parts.includes(part);
  const destroying = (target: ExtensionTarget, [id, gone]: [TaskId, TaskId], after: TaskId[]): Task[] => {
    const { ask, answer } = actions.destruction(target);
    return onlyIf(exists(target), [task(id, after, ask), task(gone, [id], answer)]);
  };
  const apiServer = removal(...apiServerAndClients);
  const etcd = removal('etcd-main');
  const deleteService = write((work) => work.deleteApiServerService(shoot));
  const deleteReferences = write((work) => work.deleteReferencedResources(shoot));
  const unexposed: TaskId[] = ['infrastructureGone', 'serviceGone', 'externalDnsGone'];
  return [
    ...skipping(!workers, [
      ...destroying('network', ['network', 'networkGone'], ['cleaned']),
      ...destroying('worker', ['workers', 'workersGone'], ['cleaned']),
      ...destroying('operatingSystemConfigs', ['systems', 'systemsGone'], ['workersGone']),
    ]),
    ...destroying('extensions', ['extensions', 'extensionsGone'], ['systemsGone']),
    ...skipping(!workers, [
      ...destroying(
        'controlPlane',
        ['destroyComponents', 'componentsGone'],
        ['networkGone', 'extensionsGone'],
      ),
      ...destroying('infrastructure', ['infrastructure', 'infrastructureGone'], ['componentsGone']),
    ]),
    ...onlyIf(apiServerAndClients.some(exists), [
      task('deleteApiServer', ['componentsGone'], apiServer.ask),
      task('apiServerGone', ['deleteApiServer'], apiServer.answer),
    ]),
    ...onlyIf(remains?.namespace, [task('serviceGone', ['apiServerGone'], deleteService)]),
    ...onlyIf(exists('externalDns'), [
      task('externalDnsGone', ['apiServerGone'], recordRemoval('externalDns')),
    ]),
    // The cleaning tasks may recreate the internal DNS record and etcd, so delete those even if absent now.
    ...onlyIf(exists('internalDns') || remains?.cleanable, [
      task('internalDnsGone', unexposed, recordRemoval('internalDns')),
    ]),
    ...onlyIf(exists('etcd-main') || remains?.cleanable, [
      task('deleteEtcd', unexposed, etcd.ask),
      task('etcdGone', ['deleteEtcd'], etcd.answer),
    ]),
    ...onlyIf(remains?.references, [task('referencesGone', ['internalDnsGone'], deleteReferences)]),
  ];
}

/** Forced deletion never contacts the shoot. Extensions see it in the Cluster, and skip their cleanup. */
function abandonment(shoot: ShootRef, run: ShootOperation): Task[] {
  const { removal, ...actions } = actionsFor(shoot, run);
  const extensions = (Object.keys(extensionTargets) as ExtensionTarget[]).map(actions.destruction);
  const forEach =
    (half: 'ask' | 'answer'): Action =>
    async (context) => {
      for (const exchange of extensions) await exchange[half](context);
    };
  const deleteCluster = write((work) => work.deleteClusterObject(shoot));
  const purge = write((work) => work.purgeShootNamespace(shoot));
  return [
    task('allExtensions', [], forEach('ask')),
    task('allExtensionsGone', ['allExtensions'], forEach('answer')),
    task('cluster', ['allExtensionsGone'], deleteCluster),
    task('workloads', ['cluster'], removal(...apiServerAndClients, 'etcd-main').ask),
    task('purge', ['workloads'], purge),
  ];
}

export function deleteSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const { wait } = actionsFor(shoot, run);
  const contents =
    run.flow === 'forceDelete'
      ? abandonment(shoot, run)
      : [
          ...preparation(shoot, run),
          ...cleaning(shoot, run).map(forceableOnTimeout),
          ...destruction(shoot, run),
        ];
  const tasks: Task[] = [
    // Cut off the Kyma first, or it would put its modules back while the shoot is being emptied.
    task(
      'kymaAccess',
      [],
      write((work) => work.removeKymaAccess(shoot)),
      !run.kymaAccess,
    ),
    ...contents,
    task(
      'deleteNamespace',
      contents.map(({ id }) => id),
      write((work) => work.deleteShootNamespace(shoot)),
    ),
    task(
      'namespaceGone',
      ['deleteNamespace'],
      wait(15, (waits) => waits.awaitShootNamespaceGone(shoot)),
    ),
    task(
      'snapshotsGone',
      ['namespaceGone'],
      write((work) => work.deleteShootSnapshots(shoot, run.flow === 'forceDelete')),
    ),
  ];
  return graphOf(shoot, run, skipping(!run.initialized, tasks), deleteNames, ({ work }) =>
    work.finishShootDeletion(shoot, startOf(run)),
  );
}
