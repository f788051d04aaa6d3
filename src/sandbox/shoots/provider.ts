import { hasFinalizer, idOf, isDeleting, kinds, secretData, timestamp } from '../../domain/objects.js';
import type { ExtensionObject } from '../../domain/shoot/extensions/protocol.js';
import { extensionKinds, type ExtensionKind } from '../../domain/shoot/extensions/targets.js';
import { annotations, isTruthy, wantsHibernation } from '../../domain/shoot/names.js';
import type { Shoot } from '../../domain/shoot/types.js';
import { removeFinalizers } from '../../kube/edits.js';
import type { KubeClient, KubeObject, Watched } from '../../kube/types.js';
import { controlLoop, type ControlLoop } from '../control-loop.js';
import { asSandbox } from '../kubelet/types.js';
import type { Sandbox } from '../types.js';
import { Faults, watchFaults } from './faults.js';
import { poolsOf, StandInMachines } from './machines.js';

interface Cluster extends KubeObject {
  spec: { shoot: Shoot };
}

/** One look at one extension object. */
interface Sight {
  object: ExtensionObject;
  namespace: string;
  /** As the Cluster object has it. */
  shoot: Shoot | undefined;
  faults: Faults;
  /** What faults may call the object. */
  parts: string[];
}

const clusterKind = { apiVersion: extensionKinds.Worker.apiVersion, kind: 'Cluster' };
const finalizer = 'sandbox.pawl.dev/provider';
const defaultNodeRange = '127.242.0.0/16';

const keyOf = ({ kind, metadata }: KubeObject): string => `${kind}/${metadata.namespace}/${metadata.name}`;

const hasFailed = (shoot: Shoot | undefined): boolean =>
  shoot?.status?.lastOperation?.state === 'Failed' &&
  shoot.status.observedGeneration === shoot.metadata.generation;

/** A stand-in for every extension of every type. It keeps to the protocol, and makes nothing in any cloud. */
export class StandInProvider {
  private readonly client: KubeClient;
  private readonly machines: StandInMachines;
  private readonly loop: ControlLoop;
  private readonly watches: Watched<KubeObject>[];
  /** By the object's UID. */
  private readonly startedAt = new Map<string | undefined, number>();
  private readonly missed = new Map<string | undefined, number>();

  constructor(sandbox: Sandbox) {
    const { signal, log } = sandbox;
    this.client = sandbox.controlPlane.client;
    this.machines = new StandInMachines(sandbox);
    this.loop = controlLoop((key) => this.pass(key), { signal, log });
    const changed = (object: KubeObject): void => this.loop.wake(keyOf(object));
    this.watches = Object.values(extensionKinds).map((kind) =>
      this.client.watch(kind, { signal, metadataOnly: true, changed }),
    );
    const objects = (): KubeObject[] => this.watches.flatMap((watched) => watched.all());
    watchFaults(this.client, signal, () => objects().forEach(changed));
    const clusters = this.client.watch(clusterKind, {
      signal,
      metadataOnly: true,
      changed: ({ metadata: { name } }) =>
        objects()
          .filter(({ metadata }) => metadata.namespace === name)
          .forEach(changed),
    });
    for (const { synced } of [clusters, ...this.watches]) synced.catch(() => {});
  }

  private async pass(key: string): Promise<void> {
    const [kind, namespace = '', name = ''] = key.split('/') as [ExtensionKind, string, string];
    const object = await this.client.get<ExtensionObject>(idOf(extensionKinds[kind], name, namespace));
    if (!object || this.isSettled(object, namespace)) return;
    const shoot = (await this.client.get<Cluster>(idOf(clusterKind, namespace)))?.spec.shoot;
    if (hasFailed(shoot)) return;

    const faults = await Faults.read(this.client, namespace);
    const sight = { object, namespace, shoot, faults, parts: [kind, `${kind}/${name}`] };
    if (isDeleting(object)) return this.delete(sight);
    if (object.metadata.annotations?.[annotations.operation]) return this.accept(sight);
    // After a restart of the sandbox, a shoot's machines come back without being asked.
    if (object.status?.lastOperation?.state === 'Succeeded') return this.runMachines(sight);
    return this.reconcile(sight);
  }

  private isSettled(object: ExtensionObject, namespace: string): boolean {
    if (isDeleting(object) || object.metadata.annotations?.[annotations.operation]) return false;
    const state = object.status?.lastOperation?.state;
    return (
      !state || (state === 'Succeeded' && (object.kind !== 'Worker' || this.machines.isAttached(namespace)))
    );
  }

  private async accept({ object, faults, parts }: Sight): Promise<void> {
    const { uid, finalizers = [], generation } = object.metadata;
    const toMiss = faults.of('missTrigger', ...parts);
    const missed = this.missed.get(uid) ?? 0;
    const misses = toMiss !== undefined && missed < Number(toMiss || 1);
    const { metadata } = misses
      ? object
      : await this.report(object, 'Processing', { observedGeneration: generation });
    const change = {
      resourceVersion: metadata.resourceVersion,
      annotations: { [annotations.operation]: null },
      finalizers: [...new Set([...finalizers, finalizer])],
    };
    await this.client.patch(object, { metadata: change }, asSandbox);
    if (misses) this.missed.set(uid, missed + 1);
    else this.startedAt.set(uid, Date.now());
  }

  private async reconcile(sight: Sight): Promise<void> {
    const { object, faults, parts } = sight;
    const leftMs = (this.startedAt.get(object.metadata.uid) ?? 0) + faults.delayMs(...parts) - Date.now();
    if (leftMs > 0) return this.loop.wake(keyOf(object), leftMs);
    const code = faults.of('fail', ...parts);
    if (code !== undefined) return this.fail(object, code);
    await this.report(object, 'Succeeded', { ...(await this.make(sight)), lastError: undefined });
  }

  /** Answers the status fields that are particular to the kind. */
  private async make(sight: Sight): Promise<object> {
    const { object, namespace, shoot } = sight;
    if (object.kind === 'Infrastructure') {
      const providerStatus = { apiVersion: 'sandbox.pawl.dev/v1alpha1', kind: 'InfrastructureStatus' };
      return { providerStatus, nodesCIDR: shoot?.spec.networking?.nodes ?? defaultNodeRange };
    }
    if (object.kind === 'OperatingSystemConfig' && object.spec.purpose === 'provision') {
      const { apiVersion, kind, metadata } = object;
      const secretRef = { name: `osc-result-${metadata.name}`, namespace };
      const ownerReferences = [{ apiVersion, kind, name: metadata.name, uid: metadata.uid ?? '' }];
      const data = secretData({ cloud_config: '#cloud-config\n' });
      await this.client.apply(
        { ...kinds.Secret, metadata: { ...secretRef, ownerReferences }, data },
        asSandbox,
      );
      return { cloudConfig: { secretRef } };
    }
    if (object.kind !== 'Worker') return {};
    await this.runMachines(sight);
    return {
      machineDeployments: poolsOf(object).map(({ name, minimum, maximum }) => ({ name, minimum, maximum })),
      machineDeploymentsLastUpdateTime: timestamp(new Date()),
    };
  }

  private async runMachines({ object, namespace, shoot, faults }: Sight): Promise<void> {
    const asked = object.status?.lastOperation?.state !== 'Succeeded';
    if (shoot && wantsHibernation(shoot)) return asked ? this.machines.stop(namespace) : undefined;
    // A shoot that is waking up gets its machines back only when its Worker is reconciled.
    if (asked || !shoot?.status?.hibernated) await this.machines.start(namespace, object, faults);
  }

  private async delete({ object, namespace, shoot, faults, parts }: Sight): Promise<void> {
    if (!hasFinalizer(object, finalizer)) return;
    const forced = isTruthy(shoot?.metadata.annotations?.[annotations.forceDeletion]);
    const code = faults.of('failDeletion', ...parts);
    if (code !== undefined && !forced) return this.fail(object, code);
    if (object.kind === 'Worker')
      await (forced ? this.machines.detach(namespace) : this.machines.stop(namespace));
    await removeFinalizers(this.client, object, [finalizer], asSandbox.manager);
  }

  private async fail(object: ExtensionObject, code: string): Promise<void> {
    const description = `the stand-in provider was told to fail ${isDeleting(object) ? 'deleting' : 'reconciling'} it`;
    const { lastOperation, lastError } = object.status ?? {};
    const reported = lastError?.description === description && (lastError.codes?.[0] ?? '') === code;
    if (reported && lastOperation?.state === 'Error') return;
    await this.report(object, 'Error', { lastError: { description, codes: code ? [code] : undefined } });
  }

  private report(object: ExtensionObject, state: string, fields: object): Promise<ExtensionObject> {
    const previous = object.status?.lastOperation;
    const creating = !previous || (previous.type === 'Create' && previous.state !== 'Succeeded');
    const lastOperation = {
      type: isDeleting(object) ? 'Delete' : creating ? 'Create' : 'Reconcile',
      state,
      progress: state === 'Succeeded' ? 100 : 1,
      description: 'Reported by the stand-in provider.',
      lastUpdateTime: timestamp(new Date()),
    };
    const status = { ...object.status, lastOperation, ...fields };
    return this.client.replace<ExtensionObject>(
      { ...object, status },
      { ...asSandbox, subresource: 'status' },
    );
  }
}
