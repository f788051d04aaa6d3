import { isLive } from '../../../lib/kube/health/pod.js';
import type { Workload } from '../../../lib/kube/health/types.js';
import { whyUnready } from '../../../lib/kube/health/workload.js';
import { describe } from '../../../lib/kube/objects.js';
import { configurationProblem } from '../../../operations/shoot/rules/codes.js';
import { loadBalancerOf, type Service } from '../../../operations/shoot/rules/control-plane/addresses.js';
import {
  apiServerAutoscaler,
  apiServerDeployment,
  apiService,
  apiServiceId,
  autoscalerId,
} from '../../../operations/shoot/rules/control-plane/api-server.js';
import {
  controllerManagerDeployment,
  schedulerDeployment,
} from '../../../operations/shoot/rules/control-plane/controllers.js';
import {
  etcdBootstrap,
  etcdService,
  etcdServiceId,
  etcdStatefulSet,
} from '../../../operations/shoot/rules/control-plane/etcd.js';
import { workloadIdOf, type Rendering } from '../../../operations/shoot/rules/control-plane/pod.js';
import { fewestApiServers, replicasFor } from '../../../operations/shoot/rules/control-plane/replicas.js';
import { replicasOf, whyNotRolledOut } from '../../../operations/shoot/rules/control-plane/rollout.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, type SeedContext } from './common.js';
import { prepareMembers } from './etcd-members.js';
import { hibernate, keepsServiceAsleep } from './hibernation.js';
import { chooseSettings } from './settings.js';
import { ShootPki } from './shoot-pki.js';
import type { Component, ControlPlane, ShootAccess, ShootDescription } from './types.js';
import { ensureVolumes } from './volumes.js';
import { checkRolledOut, readLoadBalancer, readPods, readWorkload } from './workloads.js';

const manifestOf: Record<Component, (rendering: Rendering) => KubeObject> = {
  'etcd-main': etcdStatefulSet,
  'kube-apiserver': apiServerDeployment,
  'kube-controller-manager': controllerManagerDeployment,
  'kube-scheduler': schedulerDeployment,
};

const serviceIdOf: Partial<Record<Component, (namespace: string) => KubeObject>> = {
  'etcd-main': etcdServiceId,
  'kube-apiserver': apiServiceId,
};

export function createControlPlane(context: SeedContext, access: ShootAccess): ControlPlane {
  const { seed, settings } = context;

  /** Throws after it has written, if the API server had to go back to its earlier settings. */
  async function applyWorkload(
    shoot: ShootDescription,
    component: Component,
    adapt: (workload: KubeObject) => KubeObject,
  ): Promise<Workload> {
    const serviceId = serviceIdOf[component]?.(shoot.technicalId);
    const [own, apiServer, service, pki] = await Promise.all([
      readWorkload(seed, shoot, component),
      readWorkload(seed, shoot, 'kube-apiserver'),
      serviceId && seed.get<Service>(serviceId),
      ShootPki.open(context, shoot),
    ]);
    const { apiServerPort, apiServerReplicas, imageRepository } = settings;
    const members =
      component === 'etcd-main' && shoot.failureTolerance ? await prepareMembers(seed, shoot) : undefined;
    const chosen =
      component === 'kube-apiserver' ? await chooseSettings(context, shoot, pki.store, own) : undefined;
    const manifest = manifestOf[component]({
      shoot,
      imageRepository,
      replicas: replicasFor(component, shoot, { own, apiServer, members: members?.size }, apiServerReplicas),
      secrets: {
        ...(await ensureVolumes(component, {
          shoot,
          pki,
          service,
          apiServerPort,
          own,
          memberHosts: members?.hosts,
        })),
        ...chosen?.volumes,
      },
      flags: chosen?.flags,
    });
    const annotations = { ...manifest.metadata.annotations, ...chosen?.annotations };
    const workload = await seed.apply<Workload>(
      adapt({ ...manifest, metadata: { ...manifest.metadata, annotations } }),
      asPawl,
    );
    if (chosen?.refusal) throw configurationProblem(chosen.refusal);
    return workload;
  }

  async function syncAutoscaler(shoot: ShootDescription): Promise<void> {
    const { technicalId, managedSeedApiServer } = shoot;
    if (managedSeedApiServer)
      await seed.apply(
        apiServerAutoscaler(technicalId, managedSeedApiServer, fewestApiServers(shoot)),
        asPawl,
      );
    else await seed.delete(autoscalerId(technicalId));
  }

  return {
    async deployService(shoot) {
      // Skip the Service, or each reconcile of a hibernated shoot would create and delete a load balancer.
      const scaledDown =
        shoot.hibernated && replicasOf(await readWorkload(seed, shoot, 'kube-apiserver')) === 0;
      if (scaledDown && !keepsServiceAsleep(shoot)) return false;
      const service = await seed.apply<Service>(
        apiService(shoot.technicalId, settings.apiServerPort),
        asPawl,
      );
      return !!loadBalancerOf(service);
    },

    async checkService(shoot) {
      const address = await readLoadBalancer(seed, shoot);
      if (address) return { done: true, value: address };
      return waitingFor(`${describe(apiServiceId(shoot.technicalId))}: its load balancer has no address`);
    },

    async deleteService({ technicalId }) {
      await seed.delete(apiServiceId(technicalId));
    },

    async deploy(shoot, component, adapt = (workload) => workload) {
      if (component === 'etcd-main') {
        await seed.apply(etcdService(shoot.technicalId), asPawl);
        await seed.apply(etcdBootstrap(shoot.technicalId, !!shoot.hasData), asPawl);
      }
      const workload = await applyWorkload(shoot, component, adapt);
      if (component === 'kube-apiserver') await syncAutoscaler(shoot);
      return !whyNotRolledOut(workload, whyUnready(workload), await readPods(seed, shoot, component));
    },

    async guardData({ technicalId }) {
      await seed.apply(etcdBootstrap(technicalId, true), asPawl);
    },

    checkRolledOut: (shoot, component) => checkRolledOut(seed, shoot, component),

    async delete({ technicalId }, component) {
      if (component === 'kube-apiserver') await seed.delete(autoscalerId(technicalId));
      await seed.delete(workloadIdOf(component, technicalId));
      if (component === 'etcd-main') await seed.delete(etcdServiceId(technicalId));
    },

    async checkDeleted(shoot, component) {
      const remains =
        (await readWorkload(seed, shoot, component)) ?? (await readPods(seed, shoot, component)).find(isLive);
      return remains ? waitingFor(`${describe(remains)} to be deleted`) : done;
    },

    hibernate: (shoot, beforeEtcdStops) => hibernate(seed, access, shoot, beforeEtcdStops),
  };
}
