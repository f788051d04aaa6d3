import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { kinds } from '../../lib/kube/objects.js';
import { labels } from '../../operations/shoot/rules/names.js';
import { PawlError } from '../../lib/errors.js';
import { etcdEnv, findKubernetesBinary, kubernetesVersionOf } from '../host/binaries.js';
import { startChild } from '../host/child.js';
import { loopback } from '../host/ports.js';
import { podNameOf } from '../kubelet/pod-inputs.js';
import type { Container, PodContext, PodRunner, RunningPod } from '../kubelet/types.js';
import { goEnv } from '../servers/server.js';
import type { Sandbox } from '../types.js';
import { provideVolumes, runInitContainers } from './etcd-volume.js';
import { faultsIn, type Faults } from './faults.js';
import { preparePod, type Place } from './pod-setup.js';
import { PretendCluster } from './pretend-cluster.js';
import { servePretendEtcd } from './pretend-etcd.js';
import { ServiceProxy } from './service-proxy.js';

const programs = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler'] as const;
type Program = (typeof programs)[number];

const versionIn = ({ image = '' }: Container): string => /:v?(\d+\.\d+\.\d+)[^:/]*$/.exec(image)?.[1] ?? '';

/** Like a kubelet's, a probe does not verify the certificate. */
const probes = new Agent({ connect: { rejectUnauthorized: false }, pipelining: 0 });

async function passesProbe(container: Container, place: Place): Promise<boolean> {
  const { path, port, scheme } = (container.readinessProbe as { httpGet: Record<string, string> }).httpGet;
  const url = `${scheme?.toLowerCase()}://${place.address}:${place.portOf(Number(port))}${path}`;
  const { statusCode, body } = await request(url, { dispatcher: probes, signal: AbortSignal.timeout(5000) });
  await body.dump();
  return statusCode === 200;
}

async function obeyFaults(sandbox: Sandbox, { workload, signal }: PodContext): Promise<Faults> {
  const { name, namespace = '' } = workload.metadata;
  for (const startedAt = Date.now(); ; await sleep(250, undefined, { signal })) {
    const faults = await faultsIn(sandbox).read(namespace);
    if (faults.of('fail', name) !== undefined) throw new Error('told to fail');
    if (Date.now() - startedAt >= faults.delayMs(name)) return faults;
  }
}

/** Runs the pods of shoots' control planes as local processes, from their own arguments and Secrets. */
export class ControlPlaneRunner implements PodRunner {
  private readonly ports = new Map<string, Promise<number>>();
  private readonly binaries = new Map<string, string>();
  private readonly pretendClusters = new Map<string, PretendCluster>();
  private readonly proxy = new ServiceProxy();
  readonly playsEachMember = true;

  constructor(private readonly sandbox: Sandbox) {
    const namespaces = sandbox.controlPlane.client.watch(kinds.Namespace, {
      signal: sandbox.signal,
      metadataOnly: true,
      deleted: ({ metadata }) => this.release(metadata.uid ?? 'unknown'),
    });
    namespaces.synced.catch(() => {});
  }

  matches: PodRunner['matches'] = ({ metadata, spec }) =>
    metadata.labels?.[labels.role] === 'controlplane' &&
    programs.some((program) => program === spec.template.spec.containers[0]?.name);

  async prepare(context: PodContext): Promise<void> {
    const { pretend } = await obeyFaults(this.sandbox, context);
    if (!pretend) await this.binaryOf(context.pod.containers[0] as Container);
  }

  /** A member of etcd listens on its own Service, and is reached through the shared one once it is ready. */
  async start(context: PodContext): Promise<RunningPod> {
    const running = await this.run(context);
    const [own, ...others] = context.services;
    const shared = others.find(({ name }) => name !== own?.name);
    if (!shared || own?.name !== podNameOf(context.workload)) return running;
    const leave = await this.proxy.add(shared, own.address).catch(async (error: unknown) => {
      await running.stop();
      throw error;
    });
    return {
      exited: running.exited,
      stop() {
        leave();
        return running.stop();
      },
    };
  }

  private async run(context: PodContext): Promise<RunningPod> {
    const [container] = context.pod.containers as [Container];
    const { namespace, pretend } = await faultsIn(this.sandbox).read(
      context.workload.metadata.namespace ?? '',
    );
    if (!namespace?.metadata.uid) throw new Error('its namespace is gone');
    const { uid, name: namespaceName } = namespace.metadata;
    if (pretend && !['etcd', 'kube-apiserver'].includes(container.name)) return { stop() {} };

    // The first pod's folder and log have the workload's name.
    const name = podNameOf(context.workload).replace(/-0$/, '');
    const root = join(this.volumesOf(uid), name);
    const place = await this.shootNamesOf(context, container, root);
    const args = await preparePod(context, container, place, root);
    if (pretend && container.name === 'etcd') return servePretendEtcd(args);
    if (pretend) return this.pretendCluster(uid).serve(args, versionIn(container));

    const logFile = this.sandbox.logFile(`${namespaceName}-${name}`);
    await provideVolumes(context, root);
    await runInitContainers(this.sandbox, context, { place, root, logFile });
    const child = startChild({
      command: await this.binaryOf(container),
      args,
      env: { ...goEnv, ...etcdEnv },
      logFile,
    });
    await child.waitUntil(() => passesProbe(container, place), context);
    return {
      exited: child.exited.then(() => Promise.reject(child.failure('stopped'))),
      // Only etcd has anything to save.
      stop: async () => void (await child.stop(container.name === 'etcd' ? 'SIGTERM' : 'SIGKILL', 1000)),
    };
  }

  /** By UID, so that a shoot never finds the data of an earlier one of its name. */
  private volumesOf(namespaceUid: string): string {
    return join(this.sandbox.dir, 'shoots', namespaceUid);
  }

  private release(namespaceUid: string): void {
    this.pretendClusters.delete(namespaceUid);
    rm(this.volumesOf(namespaceUid), { recursive: true, force: true, maxRetries: 5 }).catch((error: Error) =>
      this.sandbox.log.warn({ error: error.message }, "could not remove a shoot's volumes"),
    );
  }

  private pretendCluster(namespaceUid: string): PretendCluster {
    const cluster = this.pretendClusters.get(namespaceUid) ?? new PretendCluster();
    this.pretendClusters.set(namespaceUid, cluster);
    return cluster;
  }

  /** A server listens on its Service's own address. A controller has only one port, and gets a free one. */
  private async shootNamesOf(
    { services: [service] }: PodContext,
    { name }: Container,
    key: string,
  ): Promise<Place> {
    if (service) {
      return {
        address: service.address,
        portOf: (port) => (port === service.targetPort ? service.port : port),
      };
    }
    if (name === 'etcd' || name === 'kube-apiserver') throw new Error('no Service gives it an address');
    const reserved = this.ports.get(key) ?? this.sandbox.ports.any();
    this.ports.set(key, reserved);
    const port = await reserved;
    return { address: loopback, portOf: () => port };
  }

  private async binaryOf(container: Container): Promise<string> {
    const [program, version] = [container.name as Program, versionIn(container)];
    if (program === 'etcd') return this.sandbox.binaries.etcd;
    const known = this.binaries.get(`${program}:${version}`);
    if (known) return known;
    const binary = await findKubernetesBinary(program, version.replace(/\.\d+$/, ''), this.sandbox);
    const available = await kubernetesVersionOf(binary);
    if (available !== version) {
      throw new PawlError(
        'MissingBinaries',
        `the sandbox can run ${program} ${available}, but not ${version}`,
      );
    }
    this.binaries.set(`${program}:${version}`, binary);
    return binary;
  }
}
