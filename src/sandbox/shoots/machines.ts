import { join } from 'node:path';
import { createSeedSide } from '../../activities/shoot/seed/index.js';
import type { ShootAccess } from '../../activities/shoot/seed/types.js';
import { kinds } from '../../lib/kube/objects.js';
import { workloadIdOf } from '../../operations/shoot/rules/control-plane/pod.js';
import type { Workload } from '../../lib/kube/health/types.js';
import type { ExtensionObject } from '../../operations/shoot/rules/extensions/protocol.js';
import { poolLabel } from '../../operations/shoot/rules/extensions/specs.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { StandInKubelet } from '../kubelet/kubelet.js';
import { standInNode } from '../kubelet/nodes.js';
import { removePod } from '../../lib/kube/edits.js';
import { asSandbox, type Pod } from '../kubelet/types.js';
import type { Sandbox } from '../types.js';

export interface Pool {
  name: string;
  minimum: number;
  maximum: number;
  kubernetesVersion: string;
  nodeAgentSecretName: string;
  labels?: Record<string, string>;
}

export const poolsOf = (worker: ExtensionObject): Pool[] => worker.spec.pools as Pool[];

/** Named after the pool's configuration, so that a new one replaces the nodes. */
const nodesOf = (pool: Pool): KubeObject[] =>
  Array.from({ length: pool.minimum }, (_, index) =>
    standInNode(`machine-${pool.name}-${pool.nodeAgentSecretName.slice(-5)}-${index}`, {
      labels: pool.labels,
      version: pool.kubernetesVersion,
    }),
  );

/** A stand-in for a shoot's machines: Node objects in it, and the stand-in kubelet for their pods. */
export class StandInMachines {
  private readonly access: ShootAccess;
  private readonly attached = new Map<string, { shoot: KubeClient; kubelet?: StandInKubelet }>();

  constructor(private readonly sandbox: Sandbox) {
    const { client } = sandbox.controlPlane;
    this.access = createSeedSide({ garden: client, seed: client }).access;
    sandbox.onStop(() => Promise.all([...this.attached.keys()].map((namespace) => this.detach(namespace))));
  }

  isAttached(namespace: string): boolean {
    return this.attached.has(namespace);
  }

  async start(namespace: string, worker: ExtensionObject, { pretend }: { pretend: boolean }): Promise<void> {
    const shoot = await this.connect(namespace);
    await this.setNodes(shoot, poolsOf(worker).flatMap(nodesOf));
    // The client is another once the shoot's credentials have been rotated.
    if (this.attached.get(namespace)?.shoot === shoot) return;
    await this.detach(namespace);
    const { dir, podRunners: runners, log, signal } = this.sandbox;
    signal.throwIfAborted();
    const options = { clusterName: namespace, client: shoot, runners, dir: join(dir, 'clusters', namespace) };
    const kubelet = pretend
      ? undefined
      : new StandInKubelet({ ...options, hasScheduler: true, log: log.child({ cluster: namespace }) });
    this.attached.set(namespace, { shoot, kubelet });
  }

  async stop(namespace: string): Promise<void> {
    await this.detach(namespace);
    const apiServer = await this.sandbox.controlPlane.client.get<Workload>(
      workloadIdOf('kube-apiserver', namespace),
    );
    if (!apiServer?.spec?.replicas || !apiServer.status?.readyReplicas) return;
    await this.setNodes(await this.connect(namespace), []);
  }

  async detach(namespace: string): Promise<void> {
    await this.attached.get(namespace)?.kubelet?.stop();
    this.attached.delete(namespace);
  }

  private connect(technicalId: string): Promise<KubeClient> {
    return this.access.connect({ technicalId, name: '', namespace: '' });
  }

  private async setNodes(shoot: KubeClient, nodes: KubeObject[]): Promise<void> {
    for (const { status, ...node } of nodes) {
      await shoot.apply(node, asSandbox);
      await shoot.patch(node, { status }, { ...asSandbox, subresource: 'status' });
      // The API server taints a new node as not ready, and no node controller runs to take that back.
      await shoot.patch(node, { spec: { taints: null } }, asSandbox);
    }
    for (const node of await shoot.list(kinds.Node, { hasLabels: [poolLabel] })) {
      if (!nodes.some(({ metadata }) => metadata.name === node.metadata.name)) await shoot.delete(node);
    }
    // A machine's pods go with it. Pods are listed first, so that none is bound to a node newer than the list.
    const pods = await shoot.list<Pod>(kinds.Pod);
    const left = new Set((await shoot.list(kinds.Node)).map(({ metadata }) => metadata.name));
    for (const pod of pods) {
      if (pod.spec.nodeName && !left.has(pod.spec.nodeName)) await removePod(shoot, pod);
    }
  }
}
