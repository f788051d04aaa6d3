// One flow creates, reconciles, upgrades, hibernates and wakes a shoot, and rotates its credentials.
import type { ShootOperation, ShootRef } from '../../operations/shoot/rules/plan.js';
import { actionsFor, groundwork, write } from './actions.js';
import { hibernationNames, reconcileNames } from './names.js';
import { keysTask, retirement, rotates } from './rotation.js';
import { graphOf, skipping, startOf, task, type Action, type ShootStep, type Task } from './tasks.js';

function foundation(shoot: ShootRef, run: ShootOperation): Task[] {
  const actions = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  const infrastructure = actions.reconciliation('infrastructure');
  const service = actions.service();
  const infrastructureReady: Action = async (context) => {
    if (!skipReadiness) await infrastructure.answer(context);
    await context.work.completeShootTask(shoot, 'infrastructure');
  };
  const advertise = write((work) => work.advertiseShootAddresses(shoot));
  return [
    ...Object.values(groundwork(shoot, run)),
    ...skipping(!workers, [
      task('infrastructure', ['account', 'secrets', 'references'], infrastructure.ask),
      task('infrastructureReady', ['infrastructure'], infrastructureReady),
    ]),
    task(
      'service',
      run.awaitsNetworks && workers ? ['secrets', 'infrastructureReady'] : ['secrets'],
      service.ask,
    ),
    task('serviceReady', ['service'], service.answer, hibernate),
    task('addresses', ['serviceReady'], advertise),
    ...skipping(hibernate, [
      task('internalDns', ['references', 'serviceReady'], actions.record('internalDns')),
      task('externalDns', ['references', 'serviceReady'], actions.record('externalDns')),
    ]),
  ];
}

function controlPlane(shoot: ShootRef, run: ShootOperation): Task[] {
  const { wait, advance, rollout, data, reconciliation } = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  const rollsTrust = rotates(run, 'certificateAuthorities', 'serviceAccountKey');
  const etcd = rollout('etcd-main');
  const apiServer = rollout('kube-apiserver');
  const manager = rollout('kube-controller-manager', 3);
  const scheduler = rollout('kube-scheduler', 3);
  const components = reconciliation('controlPlane');
  const access = write((work) => work.deployShootAccess(shoot));
  const connection = wait(2, (waits) => waits.awaitShootConnection(shoot));
  const copySnapshots = write((work) => work.copyEarlierSnapshots(shoot));
  const kymaAccess = write((work) => work.doShootChore(shoot, 'kymaAccess'));
  return [
    task('etcd', ['account', 'secrets'], etcd.ask),
    task('etcdData', ['etcd'], data()),
    task('etcdReady', ['etcdData'], etcd.answer, hibernate || skipReadiness),
    task(
      'snapshot',
      ['etcdReady'],
      write((work) => work.snapshotShootBeforeChange(shoot)),
    ),
    task('apiServer', ['serviceReady', 'snapshot', 'infrastructureReady'], apiServer.ask),
    task('apiServerReady', ['apiServer'], apiServer.answer, skipReadiness),
    keysTask(shoot, run),
    task('access', ['keys'], access),
    task(
      'etcdMembers',
      ['access'],
      advance(10, (work) => work.growShootEtcd(shoot)),
      hibernate || !run.highlyAvailable,
    ),
    task('connection', ['internalDns', 'access'], connection),
    task('controllerManager', ['keys'], manager.ask),
    task('controllerManagerReady', ['controllerManager'], manager.answer, skipReadiness || !rollsTrust),
    ...skipping(!workers, [
      task('scheduler', ['keys'], scheduler.ask),
      task('schedulerReady', ['scheduler'], scheduler.answer, !rotates(run, 'certificateAuthorities')),
      task('components', ['keys'], components.ask),
      task('componentsReady', ['components'], components.answer, skipReadiness),
    ]),
    task('kymaAccess', ['connection', 'addresses'], kymaAccess, !run.kymaAccess),
    task('earlierSnapshots', ['connection'], copySnapshots, run.type !== 'Restore'),
  ];
}

function extensionsAndWorkers(shoot: ShootRef, run: ShootOperation): Task[] {
  const { wait, reconciliation, staleRemoval } = actionsFor(shoot, run);
  const { hibernate, skipReadiness } = run;
  const extensions = reconciliation('extensions');
  const staleExtensions = staleRemoval('extensions');
  const systems = reconciliation('operatingSystemConfigs');
  const staleSystems = staleRemoval('operatingSystemConfigs');
  const network = reconciliation('network');
  const machines = reconciliation('worker', (waits) => waits.awaitMachineDeployments(shoot));
  const rootCa = wait(5, (waits) => waits.awaitRootCaPublished(shoot));
  const systemComponents = write((work) => work.deploySystemComponents(shoot));
  const unawaited = hibernate || skipReadiness;
  return [
    task('extensions', ['connection', 'references'], extensions.ask),
    task('extensionsReady', ['extensions'], extensions.answer, skipReadiness),
    task('staleExtensions', ['connection'], staleExtensions.ask),
    task('staleExtensionsGone', ['staleExtensions'], staleExtensions.answer, unawaited),
    task(
      'rootCa',
      ['connection', 'controllerManagerReady'],
      rootCa,
      unawaited || !rotates(run, 'certificateAuthorities'),
    ),
    ...skipping(!run.workers, [
      task('systems', ['componentsReady', 'extensionsReady'], systems.ask),
      task('systemsReady', ['systems'], systems.answer),
      task('staleSystems', ['systems'], staleSystems.ask),
      task('staleSystemsGone', ['staleSystems'], staleSystems.answer, unawaited),
      task('network', ['scheduler', 'componentsReady', 'extensionsReady'], network.ask),
      task('networkReady', ['network'], network.answer, skipReadiness),
      task('systemComponents', ['rootCa'], systemComponents, hibernate),
      // The Kyma must rest before its nodes go, or it would report its modules as failed.
      task(
        'workers',
        ['systemsReady', 'staleSystemsGone', 'rootCa', ...(hibernate ? ['kymaAccess' as const] : [])],
        machines.ask,
      ),
      task('machines', ['workers'], machines.answer, hibernate),
      task('workersReady', ['machines'], reconciliation('worker').answer, skipReadiness),
    ]),
  ];
}

function hibernation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { advance, recordRemoval } = actionsFor(shoot, run);
  return skipping(!run.hibernate, [
    task(
      'hibernate',
      ['networkReady', 'workersReady', 'staleExtensions', 'addresses', 'kymaAccess'],
      advance(5, (work) => work.hibernateControlPlane(shoot)),
    ),
    task('externalDnsGone', ['hibernate'], recordRemoval('externalDns')),
    task('internalDnsGone', ['hibernate'], recordRemoval('internalDns')),
  ]);
}

export function reconcileSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const tasks = [foundation, controlPlane, extensionsAndWorkers, retirement, hibernation].flatMap((part) =>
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
    // Plan again to pick up queued requests and to find when the shoot is next due.
    replan();
  });
}
