import type { Pod, Workload } from '../../../lib/kube/health/types.js';
import { describe, kinds } from '../../../lib/kube/objects.js';
import type { WaitResult } from '../../../engine/operation.js';
import { loadBalancerOf, type Service } from '../../../operations/shoot/rules/control-plane/addresses.js';
import { apiServiceId } from '../../../operations/shoot/rules/control-plane/api-server.js';
import { selectorOf, workloadIdOf } from '../../../operations/shoot/rules/control-plane/pod.js';
import { whyNotRolledOut } from '../../../operations/shoot/rules/control-plane/rollout.js';
import { whySettingsFail } from '../../../operations/shoot/rules/control-plane/settings/trial.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { judgeWorkload } from '../../../lib/kube/health/read-pods.js';
import { done, waitingFor } from '../../runner/waits.js';
import type { Component, ShootNames } from './types.js';

export const readWorkload = (
  seed: KubeClient,
  shoot: ShootNames,
  component: Component,
): Promise<Workload | undefined> => seed.get<Workload>(workloadIdOf(component, shoot.technicalId));

export const readPods = (seed: KubeClient, shoot: ShootNames, component: Component): Promise<Pod[]> =>
  seed.list<Pod>(kinds.Pod, { namespace: shoot.technicalId, labels: selectorOf(component) });

interface Volume {
  name: string;
  secret?: { secretName: string };
}

export const volumesIn = (podOrTemplate: unknown): Volume[] =>
  (podOrTemplate as { spec?: { volumes?: Volume[] } } | undefined)?.spec?.volumes ?? [];

export const readLoadBalancer = async (seed: KubeClient, shoot: ShootNames): Promise<string | undefined> =>
  loadBalancerOf(await seed.get<Service>(apiServiceId(shoot.technicalId)));

export async function checkRolledOut(
  seed: KubeClient,
  shoot: ShootNames,
  component: Component,
): Promise<WaitResult> {
  const workload = await readWorkload(seed, shoot, component);
  const name = describe(workloadIdOf(component, shoot.technicalId));
  // Waiting would not bring back a missing workload, but failing makes the step deploy it again.
  if (!workload) throw new PawlError('NotFound', `${name} does not exist`);
  const unready = await judgeWorkload(seed, workload);
  const pods = await readPods(seed, shoot, component);
  // Likewise: the next deployment takes such settings back.
  const refusal = whySettingsFail(workload, pods);
  if (refusal) throw new PawlError('Misconfigured', refusal);
  const problem = whyNotRolledOut(workload, unready, pods);
  return problem ? waitingFor(`${name}: ${problem}`) : done;
}
