import { cleanupFailure } from '../../domain/shoot/codes.js';
import type { CleanupStage } from '../../domain/shoot/control-plane/cleanup.js';
import type { Component } from '../../domain/shoot/control-plane/description.js';
import { extensionTargets, type ExtensionTarget } from '../../domain/shoot/extensions/targets.js';
import type { ShootOperation, ShootRef } from '../../domain/shoot/plan.js';
import { classOf } from '../../support/errors.js';
import { deleteNames } from './names.js';
import {
  actionsFor,
  graphOf,
  inTurn,
  skipping,
  startOf,
  task,
  type Action,
  type ShootStep,
  type Task,
} from './tasks.js';

/** What is left changes as a deletion goes on. Such tasks stay in the graph, so that progress cannot fall. */
const onlyIf = (needed: boolean | undefined, tasks: Task[]): Task[] =>
  needed ? tasks : tasks.map((each) => ({ ...each, run: () => Promise.resolve() }));

/** A control plane that never comes up must leave a way out. */
const forceableOnTimeout = (each: Task): Task => ({
  ...each,
  run: (context) =>
    each.run(context).catch((error: unknown) => {
      throw classOf(error) === 'TimedOut' ? cleanupFailure(error) : error;
    }),
});

/**
 * Wakes the control plane and empties the shoot, so that its load balancers and disks are released. A
 * deletion never waits for something that the creation did not get to work: a shoot whose API server never
 * answered holds nothing, and one that was never finished is emptied without its controllers.
 */
function cleaning(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, advance, deploy, rolledOut, trigger, ready } = actionsFor(shoot, run);
  const { workers, creation, remains, skipCleanup } = run;
  const clean = (stage: CleanupStage): Action =>
    advance(10, (work) => work.cleanShoot(shoot, stage, skipCleanup));
  const neverReached = creation === 'begun';
  const unfinished = creation !== undefined;
  return [
    ...onlyIf(remains?.namespace, [
      task(
        'namespace',
        [],
        write((work) => work.deployShootNamespace(shoot)),
        neverReached,
      ),
      ...onlyIf(!neverReached || remains?.infrastructure, [
        task(
          'account',
          ['namespace'],
          write((work) => work.deployCloudProviderSecret(shoot)),
          !workers,
        ),
      ]),
      task(
        'secrets',
        ['namespace'],
        write((work) => work.initializeShootSecrets(shoot)),
        neverReached,
      ),
      task(
        'references',
        ['namespace'],
        write((work) => work.deployReferencedResources(shoot)),
        unfinished,
      ),
    ]),
    ...skipping(
      neverReached,
      onlyIf(remains?.cleanable, [
        task(
          'service',
          ['account', 'secrets', 'references'],
          write((work) => work.deployApiServerService(shoot)),
        ),
        task(
          'serviceReady',
          ['service'],
          wait(10, (waits) => waits.awaitApiServerService(shoot)),
        ),
        task(
          'internalDns',
          ['serviceReady'],
          inTurn(trigger('internalDns'), ready('internalDns')),
          unfinished,
        ),
        task('etcd', ['account', 'secrets', 'references'], deploy('etcd-main')),
        task('etcdReady', ['etcd'], rolledOut('etcd-main')),
        task('apiServer', ['etcdReady', 'serviceReady'], deploy('kube-apiserver')),
        task('apiServerReady', ['apiServer'], rolledOut('kube-apiserver')),
        ...skipping(
          !workers || unfinished,
          onlyIf(remains?.controlPlaneExtension, [
            task('components', ['apiServerReady'], trigger('controlPlane')),
            task('componentsReady', ['components'], ready('controlPlane')),
          ]),
        ),
        task(
          'access',
          ['internalDns', 'apiServerReady'],
          write((work) => work.deployShootAccess(shoot)),
        ),
        task(
          'connection',
          ['access'],
          wait(2, (waits) => waits.awaitShootConnection(shoot)),
        ),
        task('webhooks', ['connection', 'kymaAccess'], clean('webhooks')),
        ...skipping(
          unfinished,
          onlyIf(remains?.controllerManager, [
            task('controllerManager', ['componentsReady', 'connection'], deploy('kube-controller-manager')),
            task(
              'controllerManagerActive',
              ['webhooks', 'controllerManager'],
              wait(5, (waits) => waits.awaitControllerManagerActive(shoot)),
            ),
          ]),
        ),
        task('apis', ['controllerManagerActive'], clean('extendedApis'), skipCleanup),
        task('cleaned', ['apis'], clean('resources')),
      ]),
    ),
  ];
}

function removal(shoot: ShootRef, run: ShootOperation, ...components: Component[]): [Action, Action] {
  const { write, wait } = actionsFor(shoot, run);
  return [
    inTurn(...components.map((component) => write((work) => work.deleteShootComponent(shoot, component)))),
    inTurn(
      ...components.map((component) => wait(5, (waits) => waits.awaitShootComponentGone(shoot, component))),
    ),
  ];
}

function destruction(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, destroy, destroyed } = actionsFor(shoot, run);
  const [deleteApiServer, apiServerGone] = removal(
    shoot,
    run,
    'kube-scheduler',
    'kube-controller-manager',
    'kube-apiserver',
  );
  const [deleteEtcd, etcdGone] = removal(shoot, run, 'etcd-main');
  /** The extension needs the account for this, and a corrected Secret is the usual cure when it fails. */
  const released =
    (target: ExtensionTarget): Action =>
    async (context) => {
      if (context.again && run.remains?.infrastructure) await context.work.deployCloudProviderSecret(shoot);
      await destroyed(target)(context);
    };
  return [
    ...skipping(!run.workers, [
      task('network', ['cleaned'], destroy('network')),
      task('networkGone', ['network'], destroyed('network')),
      task('workers', ['cleaned'], destroy('worker')),
      task('workersGone', ['workers'], released('worker')),
      task('systems', ['workersGone'], destroy('operatingSystemConfigs')),
      task('systemsGone', ['systems'], destroyed('operatingSystemConfigs')),
    ]),
    task('extensions', ['systemsGone'], destroy('extensions')),
    task('extensionsGone', ['extensions'], destroyed('extensions')),
    ...skipping(!run.workers, [
      task('destroyComponents', ['networkGone', 'extensionsGone'], destroy('controlPlane')),
      task('componentsGone', ['destroyComponents'], released('controlPlane')),
      task('infrastructure', ['componentsGone'], destroy('infrastructure')),
      task('infrastructureGone', ['infrastructure'], released('infrastructure')),
    ]),
    task('deleteApiServer', ['componentsGone'], deleteApiServer),
    task('apiServerGone', ['deleteApiServer'], apiServerGone),
    task(
      'serviceGone',
      ['apiServerGone'],
      write((work) => work.deleteApiServerService(shoot)),
    ),
    task('externalDnsGone', ['apiServerGone'], inTurn(destroy('externalDns'), destroyed('externalDns'))),
    task(
      'internalDnsGone',
      ['infrastructureGone', 'serviceGone', 'externalDnsGone'],
      inTurn(destroy('internalDns'), destroyed('internalDns')),
    ),
    task(
      'referencesGone',
      ['internalDnsGone'],
      write((work) => work.deleteReferencedResources(shoot)),
    ),
    task('deleteEtcd', ['infrastructureGone', 'serviceGone', 'externalDnsGone'], deleteEtcd),
    task('etcdGone', ['deleteEtcd'], etcdGone),
  ];
}

/** Never contacts the shoot. Extensions see the request in the Cluster, and let go without cleaning up. */
function abandonment(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, destroy, destroyed } = actionsFor(shoot, run);
  const targets = Object.keys(extensionTargets) as ExtensionTarget[];
  const [deleteComponents] = removal(
    shoot,
    run,
    'kube-scheduler',
    'kube-controller-manager',
    'kube-apiserver',
    'etcd-main',
  );
  return [
    task('allExtensions', [], inTurn(...targets.map(destroy))),
    task('allExtensionsGone', ['allExtensions'], async (context) => {
      for (const target of targets) await destroyed(target)(context);
    }),
    task(
      'cluster',
      ['allExtensionsGone'],
      write((work) => work.deleteClusterObject(shoot)),
    ),
    task('workloads', ['cluster'], deleteComponents),
    task(
      'purge',
      ['workloads'],
      write((work) => work.purgeShootNamespace(shoot)),
    ),
  ];
}

export function deleteSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const { write, wait } = actionsFor(shoot, run);
  const contents =
    run.flow === 'forceDelete'
      ? abandonment(shoot, run)
      : [...cleaning(shoot, run).map(forceableOnTimeout), ...destruction(shoot, run)];
  const tasks: Task[] = [
    // First, or the Kyma would put its modules back while the shoot is being emptied.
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
  ];
  return graphOf(shoot, run, skipping(!run.initialized, tasks), deleteNames, ({ work }) =>
    work.finishShootDeletion(shoot, startOf(run)),
  );
}
