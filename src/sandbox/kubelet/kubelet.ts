import { join } from 'node:path';
import { describe, isDeleting, kinds } from '../../domain/objects.js';
import type { KubeClient, KubeObject, Watched } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import type { Logger } from '../../support/log.js';
import { controlLoop, type ControlLoop } from '../control-loop.js';
import { servicePortsOf, type Service } from './pod-inputs.js';
import { listPods, ownerLabel, planOf, writePods } from './pod-objects.js';
import { PodProcess } from './pod-process.js';
import { faultOf, isCrashing, isReady, planPods, replicasOf, revisionOf, statusOf } from './rollout.js';
import { asSandbox, type Health, type PodRunner, type Workload } from './types.js';

export interface KubeletOptions {
  clusterName: string;
  client: KubeClient;
  /** Pods get their folders below this one. */
  dir: string;
  /** The first that matches a workload runs it. Other workloads only get a status. */
  runners: PodRunner[];
  log: Logger;
}

/** What is remembered of one workload. All else is read from its Pod objects. */
interface Tracked {
  workload: Workload;
  gone?: boolean;
  /** When the newest template was first seen. */
  seen?: { revision: string; at: number };
  running?: { revision: string; inputs: string; process: PodProcess };
}

/** A stand-in for one cluster's kubelets, and for its Deployment and StatefulSet controllers. */
export class StandInKubelet {
  private readonly stopping = new AbortController();
  private readonly byUid = new Map<string, Tracked>();
  private readonly loop: ControlLoop;
  private readonly services: Watched<Service>;

  constructor(private readonly options: KubeletOptions) {
    const { client, log } = options;
    const { signal } = this.stopping;
    this.loop = controlLoop((uid) => this.sync(uid), { signal, log });

    const wakeRunning = ({ metadata: { namespace } }: Service): void =>
      this.byUid.forEach(({ running, workload }, uid) => {
        if (running && workload.metadata.namespace === namespace) this.loop.wake(uid);
      });
    this.services = client.watch<Service>(kinds.Service, {
      signal,
      changed: wakeRunning,
      deleted: wakeRunning,
    });
    const watches = [
      this.services,
      client.watch(kinds.Pod, {
        ...{ signal, metadataOnly: true, hasLabels: [ownerLabel] },
        deleted: ({ metadata }: KubeObject) => this.loop.wake(metadata.labels?.[ownerLabel] ?? ''),
      }),
      ...[kinds.Deployment, kinds.StatefulSet].map((kind) =>
        client.watch<Workload>(kind, {
          signal,
          changed: (workload, previous) => {
            if (previous && previous.metadata.uid !== workload.metadata.uid) this.track(previous, true);
            this.track(workload, isDeleting(workload));
          },
          deleted: (workload) => this.track(workload, true),
        }),
      ),
    ];
    for (const { synced } of watches) synced.catch(() => {});
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all([...this.byUid.values()].map((tracked) => this.stopPod(tracked)));
  }

  private track(workload: Workload, gone: boolean): void {
    const uid = workload.metadata.uid ?? '';
    this.byUid.set(uid, Object.assign(this.byUid.get(uid) ?? {}, { workload, gone }));
    this.loop.wake(uid);
  }

  private async stopPod(tracked: Tracked): Promise<void> {
    await tracked.running?.process.stop();
    tracked.running = undefined;
  }

  private async sync(uid: string): Promise<void> {
    const tracked = this.byUid.get(uid);
    if (!tracked) return;
    const { client } = this.options;
    const { workload, gone } = tracked;
    if (gone || replicasOf(workload) === 0 || isCrashing(workload)) await this.stopPod(tracked);

    const existing = await listPods(client, workload);
    if (gone) {
      await writePods(client, workload, existing, []);
      this.byUid.delete(uid);
      return;
    }

    const revision = revisionOf(workload);
    const serving = existing.map(planOf).filter(isReady);
    if (tracked.seen?.revision !== revision) {
      // Pods that were ready before the sandbox was restarted have served their delay.
      tracked.seen = { revision, at: serving.some((pod) => pod.revision === revision) ? 0 : Date.now() };
    }
    const fault = faultOf(workload, Date.now() - tracked.seen.at);
    if (fault?.inMs) this.loop.wake(uid, fault.inMs);

    // While a fault holds the new template back, the old one keeps running. Otherwise it makes room.
    const health = fault?.health ?? (await this.runPod(uid, tracked, workload));
    const older = fault && !isCrashing(workload) ? serving.filter((pod) => pod.revision !== revision) : [];
    const pods = planPods(workload, health, older);
    if (!pods.some((pod) => pod.revision === tracked.running?.revision)) await this.stopPod(tracked);
    await writePods(client, workload, existing, pods);

    const status = statusOf(workload, pods, new Date());
    if (digestOf(status) === digestOf(workload.status)) return;
    await client.replace({ ...workload, status }, { ...asSandbox, subresource: 'status' });
  }

  private async runPod(uid: string, tracked: Tracked, workload: Workload): Promise<Health> {
    const { clusterName, client, runners } = this.options;
    const runner = runners.find((each) => each.matches(workload));
    if (!runner || replicasOf(workload) === 0) return { state: 'ready' };

    await this.services.synced;
    const revision = revisionOf(workload);
    const services = servicePortsOf(workload, this.services.all());
    const inputs = digestOf([revision, services]);
    if (tracked.running?.inputs !== inputs) await this.stopPod(tracked);
    this.stopping.signal.throwIfAborted();

    if (!tracked.running) {
      const { namespace = '', name } = workload.metadata;
      const dir = join(this.options.dir, 'pods', namespace, name);
      const log = this.options.log.child({ workload: describe(workload) });
      const placement = { clusterName, client, workload, services, dir, log };
      const process = new PodProcess(runner, placement, () => this.loop.wake(uid));
      tracked.running = { revision, inputs, process };
      // A Service that came while the old pod was stopping has woken nobody.
      this.loop.wake(uid);
    }
    return tracked.running.process.health;
  }
}
