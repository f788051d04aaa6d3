import { labels } from '../../operations/kyma/rules/names.js';
import type { ObjectRef } from '../../engine/operation.js';
import { isLabelValue } from '../../lib/kube/paths.js';
import type { Kind, KubeClient, KubeObject } from '../../lib/kube/types.js';

/**
 * The control plane's objects for one batch of the sweep, from the API server's cache. The server scans the
 * whole fleet's to answer any list by label, so a list for each Kyma would make the sweep quadratic.
 */
export class BatchLists {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly names: string[];

  constructor(
    private readonly client: KubeClient,
    refs: ObjectRef[],
  ) {
    this.names = refs.map(({ name }) => name).filter(isLabelValue);
  }

  async labelledFor<T extends KubeObject>(kymaName: string, kind: Kind, namespace: string): Promise<T[]> {
    if (!this.names.includes(kymaName)) return [];
    const key = `${kind.kind}/${namespace}`;
    const options = { namespace, labels: { [labels.kymaName]: this.names }, cached: {} };
    const list = this.lists.get(key) ?? this.client.list(kind, options);
    this.lists.set(key, list);
    return (await list).filter(({ metadata }) => metadata.labels?.[labels.kymaName] === kymaName) as T[];
  }
}
