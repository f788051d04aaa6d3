// One flow creates, reconciles, upgrades, hibernates and wakes a shoot, and rotates its CAs.
import type { StaleTarget } from '../../activities/shoot/activities.js';
import type { ShootOperation, ShootRef } from '../../domain/shoot/plan.js';
import { hibernationNames, reconcileNames } from './names.js';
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

function foundation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, trigger, ready } = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  const record = (target: 'internalDns' | 'externalDns'): Action =>
    inTurn(
      trigger(target),
      ready(target),
      write((work) => work.completeShootTask(shoot, target)),
    );
  const infrastructureReady: Action = async (context) => {
    if (!skipReadiness) await ready('infrastructure')(context);
    await context.work.completeShootTask(shoot, 'infrastructure');
  };
  return [
    task(
      'namespace',
      [],
      write((work) => work.deployShootNamespace(shoot)),
    ),
    task(
      'account',
      ['namespace'],
      write((work) => work.deployCloudProviderSecret(shoot)),
      !workers,
    ),
    task(
      'secrets',
      ['namespace'],
      write((work) => work.initializeShootSecrets(shoot)),
    ),
    task(
      'references',
      ['namespace'],
      write((work) => work.deployReferencedResources(shoot)),
    ),
    ...skipping(!workers, [
      task('infrastructure', ['account', 'secrets', 'references'], trigger('infrastructure')),
      task('infrastructureReady', ['infrastructure'], infrastructureReady),
    ]),
    task(
      'service',
      run.awaitsNetworks && workers ? ['secrets', 'infrastructureReady'] : ['secrets'],
      write((work) => work.deployApiServerService(shoot)),
    ),
    task(
      'serviceReady',
      ['service'],
      wait(
        10,
        (waits) => waits.awaitApiServerService(shoot),
        (work) => work.deployApiServerService(shoot),
      ),
      hibernate,
    ),
    task(
      'addresses',
      ['serviceReady'],
      write((work) => work.advertiseShootAddresses(shoot)),
    ),
    ...skipping(hibernate, [
      task('internalDns', ['references', 'serviceReady'], record('internalDns')),
      task('externalDns', ['references', 'serviceReady'], record('externalDns')),
    ]),
  ];
}

function controlPlane(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, deploy, rolledOut, trigger, ready } = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  return [
    task('etcd', ['account', 'secrets'], deploy('etcd-main')),
    task('etcdReady', ['etcd'], rolledOut('etcd-main'), hibernate || skipReadiness),
    task('apiServer', ['serviceReady', 'etcdReady', 'infrastructureReady'], deploy('kube-apiserver')),
    task('apiServerReady', ['apiServer'], rolledOut('kube-apiserver'), skipReadiness),
    task(
      'access',
      ['apiServerReady'],
      write((work) => work.deployShootAccess(shoot)),
    ),
    task(
      'connection',
      ['internalDns', 'access'],
      wait(2, (waits) => waits.awaitShootConnection(shoot)),
    ),
    task('controllerManager', ['apiServerReady'], deploy('kube-controller-manager')),
    task(
      'controllerManagerReady',
      ['controllerManager'],
      rolledOut('kube-controller-manager', 3),
      skipReadiness || !run.preparesRotation,
    ),
    ...skipping(!workers, [
      task('scheduler', ['apiServerReady'], deploy('kube-scheduler')),
      task('components', ['apiServerReady'], trigger('controlPlane')),
      task('componentsReady', ['components'], ready('controlPlane'), skipReadiness),
    ]),
    task(
      'kymaAccess',
      ['connection', 'addresses'],
      write((work) => work.doShootChore(shoot, 'kymaAccess')),
      !run.kymaAccess,
    ),
  ];
}

function extensionsAndWorkers(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, trigger, ready } = actionsFor(shoot, run);
  const { hibernate, skipReadiness } = run;
  const deleteStale = (target: StaleTarget): Action =>
    write((work) => work.deleteStaleShootExtensions(shoot, target));
  const staleGone = (target: StaleTarget): Action =>
    wait(
      3,
      (waits) => waits.awaitStaleShootExtensionsGone(shoot, target),
      (work) => work.deleteStaleShootExtensions(shoot, target),
    );
  return [
    task('extensions', ['connection', 'references'], trigger('extensions')),
    task('extensionsReady', ['extensions'], ready('extensions'), skipReadiness),
    task('staleExtensions', ['connection'], deleteStale('extensions')),
    task('staleExtensionsGone', ['staleExtensions'], staleGone('extensions'), hibernate || skipReadiness),
    ...skipping(!run.workers, [
      task('systems', ['componentsReady', 'extensionsReady'], trigger('operatingSystemConfigs')),
      task('systemsReady', ['systems'], ready('operatingSystemConfigs')),
      task('staleSystems', ['systems'], deleteStale('operatingSystemConfigs')),
      task(
        'staleSystemsGone',
        ['staleSystems'],
        staleGone('operatingSystemConfigs'),
        hibernate || skipReadiness,
      ),
      task('network', ['scheduler', 'componentsReady', 'extensionsReady'], trigger('network')),
      task('networkReady', ['network'], ready('network'), skipReadiness),
      task(
        'rootCa',
        ['connection', 'controllerManagerReady'],
        wait(5, (waits) => waits.awaitRootCaPublished(shoot)),
        hibernate || skipReadiness || !run.preparesRotation,
      ),
      task('workers', ['systemsReady', 'staleSystemsGone', 'rootCa'], trigger('worker')),
      task(
        'machines',
        ['workers'],
        ready('worker', (waits) => waits.awaitMachineDeployments(shoot)),
        hibernate,
      ),
      task('workersReady', ['machines'], ready('worker'), skipReadiness),
    ]),
  ];
}

function hibernation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { advance, destroy, destroyed } = actionsFor(shoot, run);
  return skipping(!run.hibernate, [
    task(
      'hibernate',
      ['networkReady', 'workersReady', 'staleExtensions', 'addresses', 'kymaAccess'],
      advance(5, (work) => work.hibernateControlPlane(shoot)),
    ),
    task('externalDnsGone', ['hibernate'], inTurn(destroy('externalDns'), destroyed('externalDns'))),
    task('internalDnsGone', ['hibernate'], inTurn(destroy('internalDns'), destroyed('internalDns'))),
  ]);
}

export function reconcileSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const tasks = [foundation, controlPlane, extensionsAndWorkers, hibernation].flatMap((part) =>
    part(shoot, run),
  );
  const cleanUp = task(
    'unusedSecrets',
    tasks.map(({ id }) => id),
    ({ work }) => work.cleanUpShootSecrets(shoot),
  );
  const names = { ...reconcileNames, ...(run.hibernate && hibernationNames) };
  return graphOf(shoot, run, [...tasks, cleanUp], names, async ({ work, replan }) => {
    await work.finishShootReconciliation(shoot, startOf(run));
    // For the requests that were queued, and for when the shoot is next due.
    replan();
  });
}
