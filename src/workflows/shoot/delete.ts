import type { CleanupStage } from '../../domain/shoot/control-plane/cleanup.js';
import type { Component } from '../../domain/shoot/control-plane/description.js';
import { extensionTargets, type ExtensionTarget } from '../../domain/shoot/extensions/targets.js';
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

/** What is left changes as a deletion goes on. Such tasks stay in the graph, so that progress cannot fall. */
const onlyIf = (needed: boolean | undefined, tasks: Task[]): Task[] =>
  needed ? tasks : tasks.map((each) => ({ ...each, run: () => Promise.resolve() }));

/**
 * Wakes the control plane and empties the shoot, so that its load balancers and disks are released. A
 * deletion never waits for something that the creation did not get to work: a shoot whose API server never
 * answered holds nothing, and one that was never finished is emptied without its controllers.
 */
// prettier-ignore
function cleaning(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, wait, advance, deploy, rolledOut, trigger, ready } = actionsFor(shoot, run);
  const { workers, creation, remains, skipCleanup } = run;
  const clean = (stage: CleanupStage): Action => advance(10, (work) => work.cleanShoot(shoot, stage, skipCleanup));
  const neverReached = creation === 'begun';
  const unfinished = creation !== undefined;
  return [
    ...onlyIf(remains?.namespace, [
      task('namespace', 'Deploying Shoot namespace in Seed', [], write((work) => work.deployShootNamespace(shoot)), neverReached),
      ...onlyIf(!neverReached || remains?.infrastructure, [
        task('account', 'Deploying cloud provider account secret', ['namespace'],
          write((work) => work.deployCloudProviderSecret(shoot)), !workers),
      ]),
      task('secrets', 'Initializing secrets management', ['namespace'],
        write((work) => work.initializeShootSecrets(shoot)), neverReached),
      task('references', 'Deploying referenced resources', ['namespace'],
        write((work) => work.deployReferencedResources(shoot)), unfinished),
    ]),
    ...skipping(neverReached, onlyIf(remains?.cleanable, [
      task('service', 'Deploying Kubernetes API server service in the Seed cluster', ['account', 'secrets', 'references'],
        write((work) => work.deployApiServerService(shoot))),
      task('serviceReady', 'Waiting until Kubernetes API LoadBalancer in the Seed cluster has reported readiness', ['service'],
        wait(10, (waits) => waits.awaitApiServerService(shoot))),
      task('internalDns', 'Deploying internal domain DNS record', ['serviceReady'],
        inTurn(trigger('internalDns'), ready('internalDns')), unfinished),
      task('etcd', 'Deploying main and events etcd', ['account', 'secrets', 'references'], deploy('etcd-main')),
      task('etcdReady', 'Waiting until main and event etcd report readiness', ['etcd'], rolledOut('etcd-main')),
      task('apiServer', 'Deploying Kubernetes API server', ['etcdReady', 'serviceReady'], deploy('kube-apiserver')),
      task('apiServerReady', 'Waiting until Kubernetes API server reports readiness', ['apiServer'], rolledOut('kube-apiserver')),
      ...skipping(!workers || unfinished, onlyIf(remains?.controlPlaneExtension, [
        task('components', 'Deploying Shoot control plane', ['apiServerReady'], trigger('controlPlane')),
        task('componentsReady', 'Waiting until Shoot control plane has been reconciled', ['components'], ready('controlPlane')),
      ])),
      task('access', 'Deploying Gardener shoot access resources', ['internalDns', 'apiServerReady'],
        write((work) => work.deployShootAccess(shoot))),
      task('connection', 'Initializing connection to Shoot', ['access'], wait(2, (waits) => waits.awaitShootConnection(shoot))),
      task('webhooks', 'Cleaning up webhooks', ['connection', 'kymaAccess'], clean('webhooks')),
      ...skipping(unfinished, onlyIf(remains?.controllerManager, [
        task('controllerManager', 'Deploying Kubernetes controller manager', ['componentsReady', 'connection'],
          deploy('kube-controller-manager')),
        task('controllerManagerActive', 'Waiting until kube-controller-manager is active', ['webhooks', 'controllerManager'],
          wait(5, (waits) => waits.awaitControllerManagerActive(shoot))),
      ])),
      task('apis', 'Cleaning extended API groups', ['controllerManagerActive'], clean('extendedApis'), skipCleanup),
      task('cleaned', 'Cleaning Kubernetes resources', ['apis'], clean('resources')),
    ])),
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

// prettier-ignore
function destruction(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, destroy, destroyed } = actionsFor(shoot, run);
  const [deleteApiServer, apiServerGone] = removal(shoot, run, 'kube-scheduler', 'kube-controller-manager', 'kube-apiserver');
  const [deleteEtcd, etcdGone] = removal(shoot, run, 'etcd-main');
  /** The extension needs the account for this, and a corrected Secret is the usual cure when it fails. */
  const released = (target: ExtensionTarget): Action => async (context) => {
    if (context.again && run.remains?.infrastructure) await context.work.deployCloudProviderSecret(shoot);
    await destroyed(target)(context);
  };
  return [
    ...skipping(!run.workers, [
      task('network', 'Destroying shoot network plugin', ['cleaned'], destroy('network')),
      task('networkGone', 'Waiting until shoot network plugin has been destroyed', ['network'], destroyed('network')),
      task('workers', 'Destroying shoot workers', ['cleaned'], destroy('worker')),
      task('workersGone', 'Waiting until shoot worker nodes have been terminated', ['workers'], released('worker')),
      task('systems', 'Deleting operating system config resources', ['workersGone'], destroy('operatingSystemConfigs')),
      task('systemsGone', 'Waiting until all operating system config resources are deleted', ['systems'],
        destroyed('operatingSystemConfigs')),
    ]),
    task('extensions', 'Deleting extension resources before kube-apiserver', ['systemsGone'], destroy('extensions')),
    task('extensionsGone', 'Waiting until extension resources that should be handled before kube-apiserver have been deleted',
      ['extensions'], destroyed('extensions')),
    ...skipping(!run.workers, [
      task('destroyComponents', 'Destroying shoot control plane', ['networkGone', 'extensionsGone'], destroy('controlPlane')),
      task('componentsGone', 'Waiting until shoot control plane has been destroyed', ['destroyComponents'], released('controlPlane')),
      task('infrastructure', 'Destroying shoot infrastructure', ['componentsGone'], destroy('infrastructure')),
      task('infrastructureGone', 'Waiting until shoot infrastructure has been deleted', ['infrastructure'], released('infrastructure')),
    ]),
    task('deleteApiServer', 'Deleting Kubernetes API server', ['componentsGone'], deleteApiServer),
    task('apiServerGone', 'Waiting until Kubernetes API server has been deleted', ['deleteApiServer'], apiServerGone),
    task('serviceGone', 'Destroying Kubernetes API server service', ['apiServerGone'],
      write((work) => work.deleteApiServerService(shoot))),
    task('externalDnsGone', 'Destroying external domain DNS record', ['apiServerGone'],
      inTurn(destroy('externalDns'), destroyed('externalDns'))),
    task('internalDnsGone', 'Destroying internal domain DNS record', ['infrastructureGone', 'serviceGone', 'externalDnsGone'],
      inTurn(destroy('internalDns'), destroyed('internalDns'))),
    task('referencesGone', 'Deleting referenced resources', ['internalDnsGone'],
      write((work) => work.deleteReferencedResources(shoot))),
    task('deleteEtcd', 'Destroying main and events etcd', ['infrastructureGone', 'serviceGone', 'externalDnsGone'], deleteEtcd),
    task('etcdGone', 'Waiting until main and event etcd have been destroyed', ['deleteEtcd'], etcdGone),
  ];
}

/** Never contacts the shoot. Extensions see the request in the Cluster, and let go without cleaning up. */
// prettier-ignore
function abandonment(shoot: ShootRef, run: ShootOperation): Task[] {
  const { write, destroy, destroyed } = actionsFor(shoot, run);
  const targets = Object.keys(extensionTargets) as ExtensionTarget[];
  const [deleteComponents] = removal(shoot, run, 'kube-scheduler', 'kube-controller-manager', 'kube-apiserver', 'etcd-main');
  return [
    task('extensions', 'Deleting extension resources', [], inTurn(...targets.map(destroy))),
    task('extensionsGone', 'Waiting until extension resources have been deleted', ['extensions'], async (context) => {
      for (const target of targets) await destroyed(target)(context);
    }),
    task('cluster', 'Deleting Cluster resource', ['extensionsGone'], write((work) => work.deleteClusterObject(shoot))),
    task('components', 'Deleting the control plane and its etcd', ['cluster'], deleteComponents),
    task('purge', 'Deleting ConfigMaps and Secrets', ['components'], write((work) => work.purgeShootNamespace(shoot))),
  ];
}

// prettier-ignore
export function deleteSteps(shoot: ShootRef, run: ShootOperation): ShootStep[] {
  const { write, wait } = actionsFor(shoot, run);
  const contents = run.flow === 'forceDelete' ? abandonment(shoot, run) : [...cleaning(shoot, run), ...destruction(shoot, run)];
  const tasks = [
    // First, or the Kyma would put its modules back while the shoot is being emptied.
    task('kymaAccess', "Removing the Kyma's access secret", [], write((work) => work.removeKymaAccess(shoot)), !run.kymaAccess),
    ...contents,
    task('deleteNamespace', 'Deleting shoot namespace in Seed', contents.map(({ id }) => id),
      write((work) => work.deleteShootNamespace(shoot))),
    task('namespaceGone', 'Waiting until shoot namespace in Seed has been deleted', ['deleteNamespace'],
      wait(15, (waits) => waits.awaitShootNamespaceGone(shoot))),
  ];
  return graphOf(shoot, run, skipping(!run.initialized, tasks), {
    name: 'Finishing the operation',
    run: ({ work }) => work.finishShootDeletion(shoot, startOf(run)),
  });
}
