import { controllerOf, idOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import { isToldToCrash } from './pods.js';
import { revisionAnnotation, workloadKinds, type Pod } from './types.js';

/** The workload that a pod belongs to, or else the pod itself. The pod alone tells, so it never changes. */
export function workloadIdOf(pod: Pod): KubeObject {
  const { name, namespace, labels } = pod.metadata;
  const owner = controllerOf(pod);
  if (!owner || !(owner.kind in workloadKinds)) return idOf(pod, name, namespace);
  const suffix = `-${labels?.['pod-template-hash']}`;
  return owner.kind === 'ReplicaSet' && owner.name.endsWith(suffix)
    ? idOf(workloadKinds.Deployment, owner.name.slice(0, -suffix.length), namespace)
    : idOf(owner, owner.name, namespace);
}

const revisionOf = (object: KubeObject | undefined): number =>
  Number(object?.metadata.annotations?.[revisionAnnotation] ?? Number.MAX_SAFE_INTEGER);

/** The metadata of a cluster's workloads. */
export class Owners {
  private readonly watches: Map<string, Watched<KubeObject>>;

  /** `changed` is called with a workload whose pods may have to behave differently. */
  constructor(
    private readonly client: KubeClient,
    signal: AbortSignal,
    changed: (workload: KubeObject) => void,
  ) {
    const notice = (object: KubeObject, previous: KubeObject | undefined): void => {
      if (isToldToCrash(object) !== isToldToCrash(previous)) changed(object);
      const owner = object.kind === 'ReplicaSet' ? controllerOf(object) : undefined;
      if (owner && revisionOf(object) !== revisionOf(previous))
        changed(idOf(owner, owner.name, object.metadata.namespace));
    };
    this.watches = new Map(
      Object.values(workloadKinds).map((kind) => [
        kind.kind,
        client.watch(kind, { signal, metadataOnly: true, changed: notice }),
      ]),
    );
  }

  /** A pod can be seen before its workload, and outlive it. */
  async read(id: KubeObject): Promise<KubeObject | undefined> {
    const watch = this.watches.get(id.kind);
    if (!watch) return undefined;
    return watch.get(id.metadata.name, id.metadata.namespace) ?? this.client.get(id, { metadataOnly: true });
  }

  /** A Deployment's go by its revisions, since an old ReplicaSet also replaces a pod that it loses. */
  newestFirst(pods: Pod[]): Pod[] {
    const revision = (pod: Pod): number =>
      revisionOf(this.watches.get('ReplicaSet')?.get(controllerOf(pod)?.name ?? '', pod.metadata.namespace));
    const created = ({ metadata }: Pod): number => Date.parse(metadata.creationTimestamp ?? '');
    // Times are in whole seconds. Within one, the pod that was seen last is the newest.
    return pods.toReversed().sort((a, b) => revision(b) - revision(a) || created(b) - created(a));
  }
}
