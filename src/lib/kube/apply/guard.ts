// Decides whether an object may be deleted. Every deletion of a shipped object asks here first.
import { messageOf, PawlError } from '../../errors.js';
import { describeSome } from '../../naming.js';
import { retentionOf } from '../../retention.js';
import { groupKindOf, keyOf } from '../objects.js';
import type { KubeClient, KubeObject, ObjectId, OwnerReference } from '../types.js';
import { valueAt } from './fields.js';
import { bareId, collectionsIn, firstIn, getAtAnyVersion, hasContents } from './guard-contents.js';

export interface Kept {
  id: ObjectId;
  /** Completes the sentence "it is kept because ...". */
  reason: string;
  /** Set only if it is kept for its contents. Lists the first few, and is empty if they could not be read. */
  holders?: ObjectId[];
}

export interface GuardOptions {
  /** Everything that is to be deleted together. An entry may carry the annotations it was shipped with. */
  departing: readonly ObjectId[];
  /** Returns true for a departing object that turns out not to be the caller's to delete. */
  spare?: (live: KubeObject) => boolean;
  /** Returns true for an unlisted object that the caller created, which may be deleted with its CRD. */
  created?: (live: KubeObject) => boolean;
}

/** Kubernetes makes these in every namespace. */
const isNamespaceDefault = (object: KubeObject): boolean =>
  ['ServiceAccount/default', 'ConfigMap/kube-root-ca.crt'].includes(
    `${groupKindOf(object)}/${object.metadata.name}`,
  );

/** Matches what follows a workload's name in its pods' names. Kubernetes' random suffixes have no vowels. */
const podSuffixes: Record<string, RegExp> = {
  'Deployment.apps': /^-[b-df-hj-np-tv-z\d]{1,10}-?[b-df-hj-np-tv-z\d]{5}(_|$)/,
  'StatefulSet.apps': /^-\d+(_|$)/,
};

const namesPodOf = (workload: ObjectId, text: string): boolean =>
  text.startsWith(workload.metadata.name) &&
  !!podSuffixes[groupKindOf(workload)]?.test(text.slice(workload.metadata.name.length));

/** A guard caches the owners that it reads, so create a new one for each round of deletions. */
export class DeletionGuard {
  private readonly departing: Map<string, ObjectId>;
  private readonly owners = new Map<string, Promise<KubeObject | 'gone' | 'unknown'>>();

  constructor(
    private readonly client: KubeClient,
    private readonly options: GuardOptions,
  ) {
    this.departing = new Map(options.departing.map((id) => [keyOf(id), id]));
  }

  /** Returns why the object must be kept, or undefined if it may be deleted. It needs only the metadata. */
  async judge(live: KubeObject): Promise<Kept | undefined> {
    const id = bareId(live);
    const reason = this.retention(live);
    if (reason) return { id, reason };
    if (!hasContents(live)) return undefined;
    try {
      const collections = await collectionsIn(this.client, live);
      const holders = (await firstIn(this.client, collections, (object) => this.holds(object))).map(bareId);
      return holders.length > 0 ? { id, reason: `it holds ${describeSome(holders)}`, holders } : undefined;
    } catch (error) {
      if (!(error instanceof PawlError) || error.errorClass === 'Unreachable') throw error;
      return { id, reason: `its contents could not be read: ${messageOf(error)}`, holders: [] };
    }
  }

  /** Whether the object will be deleted anyway, either directly or by garbage collection with its owners. */
  departs(live: KubeObject): Promise<boolean> {
    return this.followsOwners(live, this.mayStay);
  }

  /** Whether all of the object's owners are being deleted or are already gone. */
  losesOwners(live: KubeObject): Promise<boolean> {
    return this.ownersGo(live, this.mayStay, []);
  }

  /** Whether the object would be deleted if the guard kept nothing. If not, it belongs to someone else. */
  belongs(live: KubeObject): Promise<boolean> {
    return this.followsOwners(live, () => false);
  }

  /** A CRD or namespace may still be kept for its contents, and then whatever it owns stays too. */
  private readonly mayStay = (live: KubeObject): boolean => !!this.retention(live) || hasContents(live);

  private async followsOwners(
    live: KubeObject,
    stays: (object: KubeObject) => boolean,
    dependents: string[] = [],
  ): Promise<boolean> {
    if (stays(live)) return false;
    if (this.departing.has(keyOf(live)) && !this.options.spare?.(live)) return true;
    return !!this.options.created?.(live) || this.ownersGo(live, stays, dependents);
  }

  private async ownersGo(
    live: KubeObject,
    stays: (object: KubeObject) => boolean,
    dependents: string[],
  ): Promise<boolean> {
    const { uid = '', namespace, ownerReferences = [] } = live.metadata;
    if (ownerReferences.length === 0 || dependents.includes(uid)) return false;
    for (const reference of ownerReferences) {
      const owner = await this.ownerOf(reference, namespace);
      if (owner === 'gone') continue;
      if (owner === 'unknown' || !(await this.followsOwners(owner, stays, [...dependents, uid])))
        return false;
    }
    return true;
  }

  private retention(live: KubeObject): string | undefined {
    return retentionOf(live, this.departing.get(keyOf(live)));
  }

  /** As in the garbage collector, an owner whose kind is not served counts as unknown, not as gone. */
  private ownerOf(
    { apiVersion, kind, name, uid }: OwnerReference,
    namespace: string | undefined,
  ): Promise<KubeObject | 'gone' | 'unknown'> {
    const read = async (): Promise<KubeObject | 'gone' | 'unknown'> => {
      const served = await this.client.discover({ apiVersion, kind });
      if (served?.namespaced && !namespace) return 'unknown';
      const owner = await getAtAnyVersion(this.client, { apiVersion, kind, metadata: { name, namespace } });
      if (owner?.metadata.uid === uid) return owner;
      return served ? 'gone' : 'unknown';
    };
    const key = `${namespace}/${uid}`;
    const owner = this.owners.get(key) ?? read();
    this.owners.set(key, owner);
    return owner;
  }

  private async holds(object: KubeObject): Promise<boolean> {
    if (isNamespaceDefault(object) && !this.retention(object)) return false;
    // Kubernetes deletes a Service's Endpoints with it, although they name no owner.
    const service = { ...object, kind: 'Service' };
    if (groupKindOf(object) === 'Endpoints' && this.departing.has(keyOf(service))) return false;
    if (groupKindOf(object) === 'Lease.coordination.k8s.io' && (await this.isOwnLock(object))) return false;
    return !(await this.departs(object));
  }

  /** An operator's leader election leaves a Lease that names no owner, but names its pod as the holder. */
  private async isOwnLock(lease: KubeObject): Promise<boolean> {
    if (this.retention(lease)) return false;
    const holder = String(valueAt(await this.client.get(lease), ['spec', 'holderIdentity']));
    return this.options.departing.some(
      (id) => id.metadata.namespace === lease.metadata.namespace && namesPodOf(id, holder),
    );
  }
}
