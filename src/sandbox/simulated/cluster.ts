// The objects of one simulated cluster, and the little that its controllers would do to them.
import { randomUUID } from 'node:crypto';
import { groupOf, idOf, isKind, kinds, timestamp } from '../../lib/kube/objects.js';
import type { Kind, KubeObject } from '../../lib/kube/types.js';
import { standInNodes } from '../kubelet/nodes.js';
import { isToldToCrash } from '../kubelet/pods.js';
import { workloadKinds, type Pod, type Workload } from '../kubelet/types.js';
import { builtInKinds, kindsOfCrd, type SimulatedKind, withDefaults } from './kinds.js';
import { isSimulatedWorkload, outcomeOf } from './workloads.js';
import { write, type Writer } from './writes.js';

/** An answer that is a Kubernetes Status. */
export class Refusal extends Error {
  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
    readonly objectName?: string,
  ) {
    super(message);
  }
}

export const notFound = (plural: string, name: string): Refusal =>
  new Refusal(404, 'NotFound', `${plural} "${name}" not found`, name);

const collectionKey = (kind: Kind): string => `${groupOf(kind)}/${kind.kind}`;
const objectKey = ({ name, namespace = '' }: KubeObject['metadata']): string => `${namespace}/${name}`;
const established = ['NamesAccepted', 'Established'].map((type) => ({ type, status: 'True' }));

export class SimulatedCluster {
  private readonly collections = new Map<string, Map<string, KubeObject>>();
  private customKinds: SimulatedKind[] = [];
  private revision = 0;

  constructor() {
    for (const name of ['default', 'kube-system']) this.store(idOf(kinds.Namespace, name));
    for (const node of standInNodes()) this.store(node);
  }

  get kinds(): SimulatedKind[] {
    return [...builtInKinds, ...this.customKinds];
  }

  get resourceVersion(): string {
    return String(this.revision);
  }

  /** Takes on another's objects, with their UIDs and versions. Those that `edit` returns as they are, it shares. */
  copy(other: SimulatedCluster, edit: (object: KubeObject) => KubeObject): void {
    this.collections.clear();
    for (const [kind, objects] of other.collections)
      this.collections.set(kind, new Map([...objects].map(([key, object]) => [key, edit(object)])));
    this.revision = other.revision;
    this.customKinds = other.customKinds;
  }

  list(kind: Kind): KubeObject[] {
    return [...this.collectionOf(kind).values()];
  }

  get(id: KubeObject): KubeObject | undefined {
    return this.collectionOf(id).get(objectKey(id.metadata));
  }

  write(kind: SimulatedKind, sent: KubeObject, writer: Writer, dryRun: boolean): KubeObject {
    const live = this.get(sent);
    const { name, namespace, uid, resourceVersion } = sent.metadata;
    if (!live && writer.subresource) throw notFound(kind.plural, name);
    if (!live && namespace && !this.get(idOf(kinds.Namespace, namespace)))
      throw notFound('namespaces', namespace);
    if (
      (uid && uid !== live?.metadata.uid) ||
      (resourceVersion && resourceVersion !== live?.metadata.resourceVersion)
    ) {
      throw new Refusal(409, 'Conflict', `${kind.plural} "${name}": the object has been modified`, name);
    }
    // Defaults belong to no applier, but an update's are already in what it sends.
    const given = writer.operation === 'Update' ? (withDefaults(sent, kind.schema) as KubeObject) : sent;
    const written = write(live, given, writer);
    if (written === live) return live;
    const object = withDefaults(written, kind.schema) as KubeObject;
    if (dryRun) return object;
    if (object.metadata.deletionTimestamp && !object.metadata.finalizers?.length) this.remove(object);
    else this.control(this.store(object), live);
    return object;
  }

  /** Returns the object if finalizers keep it. */
  delete(live: KubeObject): KubeObject | undefined {
    const { finalizers = [], deletionTimestamp = timestamp(new Date()) } = live.metadata;
    if (finalizers.length > 0)
      return this.store({ ...live, metadata: { ...live.metadata, deletionTimestamp } });
    this.remove(live);
    return undefined;
  }

  private remove(object: KubeObject): void {
    this.collectionOf(object).delete(objectKey(object.metadata));
    this.revision += 1;
    for (const dependent of this.dependentsOf(object)) this.remove(dependent);
    if (isKind(object, kinds.CustomResourceDefinition)) {
      for (const kind of kindsOfCrd(object)) this.collections.delete(collectionKey(kind));
      this.learnKinds();
    }
    if (!isKind(object, kinds.Namespace)) return;
    for (const collection of this.collections.values()) {
      for (const key of collection.keys())
        if (key.startsWith(`${object.metadata.name}/`)) collection.delete(key);
    }
  }

  private store(object: KubeObject): KubeObject {
    const { metadata } = object;
    metadata.uid ??= randomUUID();
    metadata.creationTimestamp ??= timestamp(new Date());
    metadata.resourceVersion = String(++this.revision);
    this.collectionOf(object).set(objectKey(metadata), object);
    return object;
  }

  /** As on a real cluster, the answer to a write does not yet show what controllers make of it. */
  private control(object: KubeObject, before: KubeObject | undefined): void {
    const sameSpec = before?.metadata.generation === object.metadata.generation;
    if (sameSpec && isToldToCrash(before) === isToldToCrash(object)) return;
    if (isKind(object, kinds.CustomResourceDefinition)) {
      const status = { conditions: established, acceptedNames: (object.spec as { names: object }).names };
      this.store({ ...object, metadata: { ...object.metadata }, status });
      this.learnKinds();
    }
    if (isSimulatedWorkload(object)) this.settle(object, Date.now());
  }

  private settle(workload: Workload, startedAt: number): void {
    const before = this.dependentsOf(workload);
    const [pod] = [...before, ...before.flatMap((each) => this.dependentsOf(each))].filter((each) =>
      isKind(each, kinds.Pod),
    );
    const { objects, changesInMs } = outcomeOf(workload, pod as Pod | undefined, Date.now() - startedAt);
    for (const dependent of before) this.remove(dependent);
    for (const object of objects) this.store(object);
    if (changesInMs === undefined) return;
    setTimeout(() => {
      const live = this.get(workload);
      const { uid, generation } = workload.metadata;
      if (live && live.metadata.uid === uid && live.metadata.generation === generation)
        this.settle(live as Workload, startedAt);
    }, changesInMs).unref();
  }

  private dependentsOf({ metadata: { uid } }: KubeObject): KubeObject[] {
    return [workloadKinds.ReplicaSet, kinds.Pod]
      .flatMap((kind) => this.list(kind))
      .filter(({ metadata }) => metadata.ownerReferences?.some((owner) => owner.uid === uid));
  }

  private learnKinds(): void {
    this.customKinds = this.list(kinds.CustomResourceDefinition).flatMap(kindsOfCrd);
  }

  private collectionOf(kind: Kind): Map<string, KubeObject> {
    const collection = this.collections.get(collectionKey(kind)) ?? new Map<string, KubeObject>();
    this.collections.set(collectionKey(kind), collection);
    return collection;
  }
}
