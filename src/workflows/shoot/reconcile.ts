// One flow creates, reconciles, upgrades, hibernates and wakes a shoot, and rotates its CAs.
import type { StaleTarget } from '../../activities/shoot/activities.js';
import type { ShootOperation, ShootRef } from '../../domain/shoot/plan.js';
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

// prettier-ignore
function foundation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, trigger, ready } = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  const record = (target: 'internalDns' | 'externalDns'): Action =>
    inTurn(trigger(target), ready(target), write((work) => work.completeShootTask(shoot, target)));
  const infrastructureReady: Action = async (context) => {
    if (!skipReadiness) await ready('infrastructure')(context);
    await context.work.completeShootTask(shoot, 'infrastructure');
  };
  return [
    task('namespace', 'Deploying control plane namespace', [],
      write((work) => work.deployShootNamespace(shoot))),
    task('account', 'Deploying cloud provider account secret', ['namespace'],
      write((work) => work.deployCloudProviderSecret(shoot)), !workers),
    task('secrets', 'Initializing secrets management', ['namespace'],
      write((work) => work.initializeShootSecrets(shoot))),
    task('references', 'Deploying referenced resources', ['namespace'],
      write((work) => work.deployReferencedResources(shoot))),
    ...skipping(!workers, [
      task('infrastructure', 'Deploying Shoot infrastructure', ['account', 'secrets', 'references'],
        trigger('infrastructure')),
      task('infrastructureReady', 'Waiting until Shoot infrastructure has been reconciled', ['infrastructure'],
        infrastructureReady),
    ]),
    task('service', 'Deploying Kubernetes API server service in the Seed cluster',
      run.awaitsNetworks && workers ? ['secrets', 'infrastructureReady'] : ['secrets'],
      write((work) => work.deployApiServerService(shoot))),
    task('serviceReady', 'Waiting until Kubernetes API server service in the Seed cluster has reported readiness', ['service'],
      wait(10, (waits) => waits.awaitApiServerService(shoot), (work) => work.deployApiServerService(shoot)), hibernate),
    task('addresses', 'Ensuring advertised addresses for the Shoot', ['serviceReady'],
      write((work) => work.advertiseShootAddresses(shoot))),
    ...skipping(hibernate, [
      task('internalDns', 'Deploying internal domain DNS record', ['references', 'serviceReady'], record('internalDns')),
      task('externalDns', 'Deploying external domain DNS record', ['references', 'serviceReady'], record('externalDns')),
    ]),
  ];
}

// prettier-ignore
function controlPlane(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, deploy, rolledOut, trigger, ready } = actionsFor(shoot, run);
  const { workers, hibernate, skipReadiness } = run;
  return [
    task('etcd', 'Deploying main and events ETCDs', ['account', 'secrets'], deploy('etcd-main')),
    task('etcdReady', 'Waiting until main and event ETCDs have been reconciled', ['etcd'],
      rolledOut('etcd-main'), hibernate || skipReadiness),
    task('apiServer', 'Deploying Kubernetes API server', ['serviceReady', 'etcdReady', 'infrastructureReady'],
      deploy('kube-apiserver')),
    task('apiServerReady', 'Waiting until Kubernetes API server rolled out', ['apiServer'],
      rolledOut('kube-apiserver'), skipReadiness),
    task('access', 'Deploying Gardener shoot access resources', ['apiServerReady'],
      write((work) => work.deployShootAccess(shoot))),
    task('connection', 'Initializing connection to Shoot', ['internalDns', 'access'],
      wait(2, (waits) => waits.awaitShootConnection(shoot))),
    task('controllerManager', 'Deploying Kubernetes controller manager', ['apiServerReady'],
      deploy('kube-controller-manager')),
    task('controllerManagerReady', 'Waiting until kube-controller-manager reports readiness', ['controllerManager'],
      rolledOut('kube-controller-manager', 3), skipReadiness || !run.preparesRotation),
    ...skipping(!workers, [
      task('scheduler', 'Deploying Kubernetes scheduler', ['apiServerReady'], deploy('kube-scheduler')),
      task('components', 'Deploying shoot control plane components', ['apiServerReady'], trigger('controlPlane')),
      task('componentsReady', 'Waiting until shoot control plane has been reconciled', ['components'],
        ready('controlPlane'), skipReadiness),
    ]),
    task('kymaAccess', "Writing the Kyma's access secret", ['connection', 'addresses'],
      write((work) => work.doShootChore(shoot, 'kymaAccess')), !run.kymaAccess),
  ];
}

// prettier-ignore
function extensionsAndWorkers(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, trigger, ready } = actionsFor(shoot, run);
  const { hibernate, skipReadiness } = run;
  const deleteStale = (target: StaleTarget): Action => write((work) => work.deleteStaleShootExtensions(shoot, target));
  const staleGone = (target: StaleTarget): Action =>
    wait(3, (waits) => waits.awaitStaleShootExtensionsGone(shoot, target), (work) => work.deleteStaleShootExtensions(shoot, target));
  return [
    task('extensions',
      hibernate ? 'Hibernating extension resources before kube-apiserver hibernation' : 'Deploying extension resources after kube-apiserver',
      ['connection', 'references'], trigger('extensions')),
    task('extensionsReady',
      hibernate ? 'Waiting until extension resources hibernated before kube-apiserver hibernation are ready' : 'Waiting until extension resources handled after kube-apiserver are ready',
      ['extensions'], ready('extensions'), skipReadiness),
    task('staleExtensions', 'Deleting stale extension resources', ['connection'], deleteStale('extensions')),
    task('staleExtensionsGone', 'Waiting until stale extension resources are deleted', ['staleExtensions'],
      staleGone('extensions'), hibernate || skipReadiness),
    ...skipping(!run.workers, [
      task('systems', 'Deploying OperatingSystemConfig resources for worker pools', ['componentsReady', 'extensionsReady'],
        trigger('operatingSystemConfigs')),
      task('systemsReady', 'Waiting until OperatingSystemConfig for worker pools have been reconciled', ['systems'],
        ready('operatingSystemConfigs')),
      task('staleSystems', 'Delete stale OperatingSystemConfig resources', ['systems'], deleteStale('operatingSystemConfigs')),
      task('staleSystemsGone', 'Waiting until stale OperatingSystemConfig resources are deleted', ['staleSystems'],
        staleGone('operatingSystemConfigs'), hibernate || skipReadiness),
      task('network', 'Deploying shoot network plugin', ['scheduler', 'componentsReady', 'extensionsReady'], trigger('network')),
      task('networkReady', 'Waiting until shoot network plugin has been reconciled', ['network'], ready('network'), skipReadiness),
      task('rootCa', 'Waiting until kube-root-ca.crt ConfigMaps have been updated with new CA bundle', ['connection', 'controllerManagerReady'],
        wait(5, (waits) => waits.awaitRootCaPublished(shoot)), hibernate || skipReadiness || !run.preparesRotation),
      task('workers', 'Configuring worker pools', ['systemsReady', 'staleSystemsGone', 'rootCa'], trigger('worker')),
      task('machines', 'Waiting until worker resource status is updated with latest machine deployments', ['workers'],
        ready('worker', (waits) => waits.awaitMachineDeployments(shoot)), hibernate),
      task('workersReady', 'Waiting until worker pools have been reconciled', ['machines'], ready('worker'), skipReadiness),
    ]),
  ];
}

// prettier-ignore
function hibernation(shoot: ShootRef, run: ShootOperation): Task[] {
  const { advance, destroy, destroyed } = actionsFor(shoot, run);
  return skipping(!run.hibernate, [
    task('hibernate', 'Hibernating control plane', ['networkReady', 'workersReady', 'staleExtensions', 'addresses', 'kymaAccess'],
      advance(5, (work) => work.hibernateControlPlane(shoot))),
    task('externalDnsGone', 'Destroying external domain DNS record if hibernated', ['hibernate'],
      inTurn(destroy('externalDns'), destroyed('externalDns'))),
    task('internalDnsGone', 'Destroying internal domain DNS record if hibernated', ['hibernate'],
      inTurn(destroy('internalDns'), destroyed('internalDns'))),
  ]);
}

export function reconcileSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const tasks = [foundation, controlPlane, extensionsAndWorkers, hibernation].flatMap((part) =>
    part(shoot, run),
  );
  const cleanUp = task(
    'unusedSecrets',
    'Deleting unused secrets',
    tasks.map(({ id }) => id),
    ({ work }) => work.cleanUpShootSecrets(shoot),
  );
  return graphOf(shoot, run, [...tasks, cleanUp], {
    name: 'Finishing the operation',
    async run({ work, replan }) {
      await work.finishShootReconciliation(shoot, startOf(run));
      // For the requests that were queued, and for when the shoot is next due.
      replan();
    },
  });
}
