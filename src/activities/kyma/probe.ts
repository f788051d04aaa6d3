import pLimit, { type LimitFunction } from 'p-limit';
import { isWorkload } from '../../lib/kube/health/types.js';
import { runtimeLabels } from '../../operations/kyma/rules/runtime-objects.js';
import { keyOf } from '../../lib/kube/objects.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { Kind, KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';

export type LiveObjects = (id: ObjectId) => KubeObject | undefined;

/** A sweep finds no connection open, and a TLS handshake costs the server more than a list from its cache. */
const hintsAtOnce = 2;

/** One look at a runtime: a request per kind, by label, for metadata alone unless the kind is a workload. */
export class Probe {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  readonly hint: boolean;
  private readonly inTurn: LimitFunction;

  constructor(
    readonly runtime: KubeClient,
    { hint = false } = {},
  ) {
    this.hint = hint;
    this.inTurn = pLimit(hint ? hintsAtOnce : Infinity);
  }

  async find(ids: readonly ObjectId[]): Promise<LiveObjects> {
    const lists = await Promise.all([...new Set(ids.map((id) => this.list(id)))]);
    const byKey = new Map(lists.flat().map((object) => [keyOf(object), object]));
    return (id) => byKey.get(keyOf(id));
  }

  private list({ apiVersion, kind }: Kind): Promise<KubeObject[]> {
    const key = `${apiVersion}/${kind}`;
    let list = this.lists.get(key);
    if (!list) {
      const options = {
        labels: runtimeLabels,
        metadataOnly: !isWorkload({ apiVersion, kind }),
        cached: this.hint ? {} : undefined,
      };
      list = this.inTurn(() => this.runtime.list({ apiVersion, kind }, options)).catch(
        (error: unknown) => ignoreAbsent(error) ?? [],
      );
      this.lists.set(key, list);
    }
    return list;
  }
}
