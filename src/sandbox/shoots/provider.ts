import { randomUUID } from 'node:crypto';
import {
  hasFinalizer,
  idOf,
  isDeleting,
  kinds,
  referenceTo,
  secretData,
  secretText,
  timestamp,
} from '../../lib/kube/objects.js';
import { isMigrated } from '../../operations/shoot/rules/extensions/migration.js';
import type { ExtensionObject } from '../../operations/shoot/rules/extensions/protocol.js';
import { extensionKinds, type ExtensionKind } from '../../operations/shoot/rules/extensions/targets.js';
import { annotations, isTruthy, wantsHibernation } from '../../operations/shoot/rules/names.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { removeFinalizers } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { controlLoop, type ControlLoop } from '../../lib/control-loop.js';
import { asSandbox } from '../kubelet/types.js';
import type { Sandbox } from '../types.js';
import { faultsIn, type Faults, type FaultWatch } from './faults.js';
import { poolsOf, StandInMachines } from './machines.js';
import { type Cluster, clusterKind } from '../../activities/shoot/cluster.js';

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

const finalizer = 'sandbox.pawl.dev/provider';
const defaultNodeRange = '127.242.0.0/16';

const keyOf = ({ kind, metadata }: KubeObject): string => `${kind}/${metadata.namespace}/${metadata.name}`;

const requestOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[annotations.operation];

function operationTypeOf(object: ExtensionObject): string {
  const [request, { type = 'Create', state } = {}] = [requestOf(object), object.status?.lastOperation];
  if (request === 'migrate') return 'Migrate';
  if (isDeleting(object)) return 'Delete';
  if (request === 'restore') return 'Restore';
  return state !== 'Succeeded' && type !== 'Delete' ? type : 'Reconcile';
}

const hasFailed = (shoot: Shoot | undefined): boolean =>
  shoot?.status?.lastOperation?.state === 'Failed' &&
  shoot.status.observedGeneration === shoot.metadata.generation;

/** A stand-in for every extension of every type. It keeps to the protocol, and makes nothing in any cloud. */
export class StandInProvider {
  private readonly client: KubeClient;
  private readonly machines: StandInMachines;
  private readonly loop: ControlLoop;
  private readonly faults: FaultWatch;
  /** By the object's UID. */
  private readonly startedAt = new Map<string | undefined, number>();
  private readonly missed = new Map<string | undefined, number>();

  constructor(sandbox: Sandbox) {
    const { signal, log } = sandbox;
    this.client = sandbox.controlPlane.client;
    this.machines = new StandInMachines(sandbox);
    this.loop = controlLoop((key) => this.pass(key), { signal, log });
    this.faults = faultsIn(sandbox);
    const changed = (object: ExtensionObject): void => {
      if (!this.isSettled(object)) this.loop.wake(keyOf(object));
    };
    const watches = Object.values(extensionKinds).map((kind) =>
      this.client.watch<ExtensionObject>(kind, { signal, changed }),
    );
    const changedIn = (namespace: string): void =>
      watches
        .flatMap((watched) => watched.all())
        .filter(({ metadata }) => metadata.namespace === namespace)
        .forEach(changed);
    this.faults.onChange(changedIn);
    const clusters = this.client.watch(clusterKind, {
      signal,
      metadataOnly: true,
      changed: ({ metadata }) => changedIn(metadata.name),
    });
    for (const { synced } of [clusters, ...watches]) synced.catch(() => {});
  }

  private async pass(key: string): Promise<void> {
    const [kind, namespace = '', name = ''] = key.split('/') as [ExtensionKind, string, string];
    const object = await this.client.get<ExtensionObject>(idOf(extensionKinds[kind], name, namespace));
    if (!object || this.isSettled(object)) return;
    const shoot = (await this.client.get<Cluster>(idOf(clusterKind, namespace)))?.spec.shoot;
    if (hasFailed(shoot)) return;

    const faults = await this.faults.read(namespace);
    const sight = { object, namespace, shoot, faults, parts: [kind, `${kind}/${name}`] };
    if (isDeleting(object)) return this.delete(sight);
    if (requestOf(object)) return this.accept(sight);
    // After a restart of the sandbox, a shoot's machines come back without being asked.
    if (object.status?.lastOperation?.state === 'Succeeded') return this.runMachines(sight);
    return this.reconcile(sight);
  }

  private isSettled(object: ExtensionObject): boolean {
    const { namespace = '' } = object.metadata;
    const { type, state } = object.status?.lastOperation ?? {};
    // Like a real extension, it ignores `reconcile` once it has let go.
    if (isMigrated(object) || (requestOf(object) === 'reconcile' && type === 'Migrate')) return true;
    if (isDeleting(object) || requestOf(object)) return false;
    return (
      !state || (state === 'Succeeded' && (object.kind !== 'Worker' || this.machines.isAttached(namespace)))
    );
  }

  private async accept(sight: Sight): Promise<void> {
    const { object, faults, parts } = sight;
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
    const accepted = await this.client.patch<ExtensionObject>(object, { metadata: change }, asSandbox);
    if (misses) return void this.missed.set(uid, missed + 1);
    this.startedAt.set(uid, Date.now());
    await this.reconcile({ ...sight, object: accepted });
  }

  private async reconcile(sight: Sight): Promise<void> {
    const { object, faults, parts } = sight;
    const leftMs = (this.startedAt.get(object.metadata.uid) ?? 0) + faults.delayMs(...parts) - Date.now();
    if (leftMs > 0) return this.loop.wake(keyOf(object), leftMs);
    const code = faults.of('fail', ...parts) ?? (await this.refusal(sight));
    if (code !== undefined) return this.fail(object, code);
    if (operationTypeOf(object) === 'Migrate') return this.letGo(sight);
    const made = await this.make(sight);
    const machinesCode = object.kind === 'Worker' ? faults.of('fail', 'Machines') : undefined;
    if (machinesCode !== undefined) return this.fail(object, machinesCode, made);
    await this.report(object, 'Succeeded', { ...made, lastError: undefined });
  }

  /** The shoot keeps its Nodes. */
  private async letGo({ object, namespace }: Sight): Promise<void> {
    if (object.kind === 'Worker') await this.machines.detach(namespace);
    const released = await removeFinalizers<ExtensionObject>(
      this.client,
      object,
      [finalizer],
      asSandbox.manager,
    );
    if (released && !requestOf(released)) await this.report(released, 'Succeeded', { lastError: undefined });
  }

  /** An Infrastructure's state names its network, and a Secret that belongs to it. Without both it makes new ones. */
  private async network({ object, namespace }: Sight): Promise<object> {
    const resourceRef = { ...kinds.Secret, name: 'stand-in-network' };
    const id = idOf(kinds.Secret, resourceRef.name, namespace);
    const known = object.status?.state && secretText(await this.client.get<Secret>(id), 'network');
    if (known) return {};
    const state = { network: randomUUID() };
    await this.client.apply({ ...id, data: secretData(state) }, asSandbox);
    return { state, resources: [{ name: 'network', resourceRef }] };
  }

  /** The code with which the cloud turns down the credentials that the object refers to. */
  private async refusal({ object, namespace, faults, parts }: Sight): Promise<string | undefined> {
    const account = faults.of('account', ...parts);
    if (account === undefined) return undefined;
    const { name = '' } = (object.spec.secretRef ?? {}) as { name?: string };
    const secret = await this.client.get<Secret>(idOf(kinds.Secret, name, namespace));
    return secret && secretText(secret, 'account') === account ? undefined : 'ERR_INFRA_UNAUTHENTICATED';
  }

  /** Answers the status fields that are particular to the kind. */
  private async make(sight: Sight): Promise<object> {
    const { object, namespace, shoot } = sight;
    if (object.kind === 'Infrastructure') {
      const providerStatus = { apiVersion: 'sandbox.pawl.dev/v1alpha1', kind: 'InfrastructureStatus' };
      const nodesCIDR = shoot?.spec.networking?.nodes ?? defaultNodeRange;
      return { providerStatus, nodesCIDR, ...(await this.network(sight)) };
    }
    if (object.kind === 'OperatingSystemConfig' && object.spec.purpose === 'provision') {
      const secretRef = { name: `osc-result-${object.metadata.name}`, namespace };
      const ownerReferences = [referenceTo(object)];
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

  private async delete(sight: Sight): Promise<void> {
    const { object, namespace, shoot, faults, parts } = sight;
    if (!hasFinalizer(object, finalizer)) return;
    const forced = isTruthy(shoot?.metadata.annotations?.[annotations.forceDeletion]);
    const code = faults.of('failDeletion', ...parts) ?? (await this.refusal(sight));
    if (code !== undefined && !forced) return this.fail(object, code);
    if (object.kind === 'Worker')
      await (forced ? this.machines.detach(namespace) : this.machines.stop(namespace));
    await removeFinalizers(this.client, object, [finalizer], asSandbox.manager);
  }

  private async fail(object: ExtensionObject, code: string, fields = {}): Promise<void> {
    const description = `the stand-in provider was told to fail ${isDeleting(object) ? 'deleting' : 'reconciling'} it`;
    const { lastOperation, lastError } = object.status ?? {};
    const reported = lastError?.description === description && (lastError.codes?.[0] ?? '') === code;
    if (reported && lastOperation?.state === 'Error') return;
    await this.report(object, 'Error', {
      ...fields,
      lastError: { description, codes: code ? [code] : undefined },
    });
  }

  private report(object: ExtensionObject, state: string, fields: object): Promise<ExtensionObject> {
    const lastOperation = {
      type: operationTypeOf(object),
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
