import { join } from 'node:path';
import { describe, holds, isDeleting, keyOf, kinds } from '../../lib/kube/objects.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { Condition, KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import type { Logger } from '../../lib/log.js';
import { controlLoop, type ControlLoop } from '../../lib/control-loop.js';
import { activitiesOf, whileDeleted, type Activities } from './activity.js';
import { chooseNode, isUp, type Node } from './nodes.js';
import { Owners, workloadIdOf } from './owners.js';
import { asWorkload, servicePortsOf, type Service } from './pod-inputs.js';
import { nextRestartOf, podStatus, withConditions } from './pod-status.js';
import { removePod } from '../../lib/kube/edits.js';
import { bindPod, delayMsOf, hasEnded, isToldToCrash } from './pods.js';
import { asSandbox, faults, type Pod, type PodRunner, type PodStatus } from './types.js';
import { WorkloadProcesses, type Candidate } from './workload-processes.js';

export interface KubeletOptions {
  clusterName: string;
  client: KubeClient;
  /** Pods get their folders below this one. */
  dir: string;
  /** The first that matches a workload runs it. Other pods only get a status. */
  runners: PodRunner[];
  /** A real scheduler binds this cluster's pods. */
  hasScheduler?: boolean;
  log: Logger;
}

/** The times are finer than those in a Pod. */
interface Tracked {
  pod: Pod;
  startedAt?: number;
  deletedAt?: number;
  /** Where it was bound, which the watch may not have shown yet. */
  node?: string;
}

/** The pods of one workload, by UID. */
interface Group {
  id: KubeObject;
  pods: Map<string | undefined, Tracked>;
  processes: WorkloadProcesses;
}

/** On the pods in a folder of Pawl 0.1, which no controller made. */
const imitationLabel = 'sandbox.pawl.dev/workload';

const isImitation = ({ metadata }: Pod): boolean => metadata.labels?.[imitationLabel] !== undefined;
const isManual = ({ metadata }: Pod): boolean => metadata.annotations?.[faults.manual] === 'true';

/** A stand-in for one cluster's scheduler and kubelets. It writes nothing but pods. */
export class StandInKubelet {
  private readonly stopping = new AbortController();
  private readonly groups = new Map<string, Group>();
  /** Copies that a write has outdated. The watch is about to bring the next. */
  private readonly outdated = new WeakSet<Pod>();
  private readonly loop: ControlLoop;
  private readonly owners: Owners;
  private readonly services: Watched<Service>;
  private readonly nodes: Watched<Node>;
  private readonly pods: Watched<Pod>;

  constructor(private readonly options: KubeletOptions) {
    const { client, log } = options;
    const { signal } = this.stopping;
    this.loop = controlLoop((key) => this.sync(key), { signal, log });

    const wakeAround = ({ metadata: { namespace } }: KubeObject): void =>
      this.groups.forEach(({ id }, key) => {
        if (!namespace || id.metadata.namespace === namespace) this.loop.wake(key);
      });
    const waking = { signal, changed: wakeAround, deleted: wakeAround };
    this.services = client.watch<Service>(kinds.Service, waking);
    this.nodes = client.watch<Node>(kinds.Node, waking);
    this.owners = new Owners(client, signal, (workload) => this.loop.wake(keyOf(workload)));
    this.pods = client.watch<Pod>(kinds.Pod, {
      signal,
      changed: (pod, previous) => {
        // A controller may have adopted or released it.
        if (previous && keyOf(workloadIdOf(previous)) !== keyOf(workloadIdOf(pod))) this.forget(previous);
        this.track(pod);
      },
      deleted: (pod) => this.forget(pod),
    });
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.groups.values()].map(({ processes }) => processes.stop()));
  }

  private track(pod: Pod): void {
    const id = workloadIdOf(pod);
    const key = keyOf(id);
    const wake = (): void => this.loop.wake(key);
    const group: Group = this.groups.get(key) ?? {
      id,
      pods: new Map(),
      processes: new WorkloadProcesses(wake),
    };
    group.pods.set(pod.metadata.uid, Object.assign(group.pods.get(pod.metadata.uid) ?? {}, { pod }));
    this.groups.set(key, group);
    wake();
  }

  private forget(pod: Pod): void {
    const key = keyOf(workloadIdOf(pod));
    this.groups.get(key)?.pods.delete(pod.metadata.uid);
    this.loop.wake(key);
  }

  private async sync(key: string): Promise<void> {
    const group = this.groups.get(key);
    if (!group) return;
    await Promise.all([this.services.synced, this.nodes.synced, this.pods.synced]);
    const owner = group.pods.size > 0 ? await this.owners.read(group.id) : undefined;
    group.id = owner ?? group.id;

    const members = [...group.pods.values()].map((tracked) => ({
      ...{ tracked, pod: tracked.pod },
      activities: this.activitiesOf(tracked, isToldToCrash(owner)),
    }));
    const able = members.filter(
      ({ pod, activities }) =>
        !isDeleting(pod) && !isManual(pod) && activities?.main.every(({ is }) => is === 'ready'),
    );
    const pods = this.owners.newestFirst(able.map(({ pod }) => pod));
    await group.processes.play(pods.flatMap((pod) => this.candidateOf(group.id, pod) ?? []));
    if (group.pods.size === 0 && members.length === 0) this.groups.delete(key);

    const taken = members.flatMap(({ pod, tracked }) => pod.spec.nodeName ?? tracked.node ?? []);
    let nextMs = Infinity;
    for (const { tracked, pod, activities } of members) {
      if (this.outdated.has(pod) || this.stopping.signal.aborted) continue;
      const played = group.processes.activityOf(pod);
      if (played) activities?.main.splice(0, 1, played);
      const inMs = await this.tend(pod, tracked, activities, taken).catch(ignoreAbsent);
      nextMs = Math.min(nextMs, inMs ?? Infinity);
    }
    if (nextMs < Infinity) this.loop.wake(key, Math.max(nextMs, 1));
  }

  /** Undefined unless the pod is in a working kubelet's hands. */
  private activitiesOf(tracked: Tracked, workloadCrashes: boolean): Activities | undefined {
    const { pod } = tracked;
    if (hasEnded(pod) || isImitation(pod) || !this.isOnLiveNode(pod)) return undefined;
    tracked.startedAt ??= Date.parse(pod.status?.startTime ?? '') || Date.now();
    return activitiesOf(pod, { ageMs: Date.now() - tracked.startedAt, workloadCrashes });
  }

  private isOnLiveNode({ spec }: Pod): boolean {
    return isUp(this.nodes.get(spec.nodeName ?? ''));
  }

  private candidateOf(owner: KubeObject, pod: Pod): Candidate | undefined {
    if (owner.kind === 'Pod') return undefined;
    const { clusterName, client, runners } = this.options;
    const workload = asWorkload(owner, pod);
    const runner = runners.find((each) => each.matches(workload));
    if (!runner) return undefined;
    const { namespace = '', name } = owner.metadata;
    const dir = join(this.options.dir, 'pods', namespace, name);
    const log = this.options.log.child({ workload: describe(workload) });
    const services = servicePortsOf(workload, this.services.all());
    return { pod, runner, placement: { clusterName, client, workload, services, dir, log } };
  }

  /** Takes one pod a step further. Answers in how many milliseconds it needs another look, if it does. */
  private async tend(
    pod: Pod,
    tracked: Tracked,
    activities: Activities | undefined,
    taken: string[],
  ): Promise<number | void> {
    if (isImitation(pod)) return this.remove(pod);
    if (!pod.spec.nodeName) return this.schedule(pod, tracked, taken);
    const now = new Date();
    if (!this.isOnLiveNode(pod)) {
      // The node controller changes only this condition. The rest stays as the kubelet last told it.
      if (holds(pod, 'Ready'))
        await this.write(pod, withConditions(pod, [{ type: 'Ready', status: 'False' }], now));
      return;
    }
    if (isDeleting(pod)) return this.terminate(pod, (tracked.deletedAt ??= now.getTime()), activities);
    if (!activities) return;
    const status = podStatus(pod, activities, now);
    await this.write(pod, status);
    return Math.min(
      activities.changesInMs ?? Infinity,
      isManual(pod) ? Infinity : nextRestartOf(status) - +now,
    );
  }

  private async schedule(pod: Pod, tracked: Tracked, taken: string[]): Promise<void> {
    const gates = pod.spec.schedulingGates as unknown[] | undefined;
    if (this.options.hasScheduler || isDeleting(pod) || hasEnded(pod) || gates?.length) return;
    const choice = chooseNode(pod, this.nodes.all(), taken);
    if ('message' in choice) {
      const refusal: Condition = {
        type: 'PodScheduled',
        status: 'False',
        reason: 'Unschedulable',
        ...choice,
      };
      return this.write(pod, withConditions(pod, [refusal], new Date()));
    }
    taken.push(choice.node);
    await bindPod(this.options.client, pod, choice.node);
    tracked.node = choice.node;
    this.outdated.add(pod);
  }

  private async terminate(pod: Pod, deletedAt: number, activities?: Activities): Promise<number | void> {
    const now = new Date();
    const leftMs = activities ? deletedAt + delayMsOf(pod, 'exitAfter') - now.getTime() : 0;
    // Nobody would read the last status of a pod that is gone the next moment.
    if (activities && (leftMs > 0 || pod.metadata.finalizers?.length)) {
      await this.write(pod, podStatus(pod, whileDeleted(activities, { exited: leftMs <= 0 }), now));
    }
    if (leftMs > 0) return leftMs;
    if (pod.metadata.deletionGracePeriodSeconds !== 0) await this.remove(pod);
  }

  private async remove(pod: Pod): Promise<void> {
    await removePod(this.options.client, pod);
    this.outdated.add(pod);
  }

  private async write(pod: Pod, status: PodStatus): Promise<void> {
    if (isManual(pod) || digestOf(status) === digestOf(pod.status)) return;
    const options = { ...asSandbox, subresource: 'status' };
    const { metadata } = await this.options.client.replace({ ...pod, status }, options);
    if (metadata.resourceVersion !== pod.metadata.resourceVersion) this.outdated.add(pod);
  }
}
