// Most of a runtime's objects are copies of the catalog and of Kyma's CRDs. Exact ones need no dry run.
import { isDeepStrictEqual } from 'node:util';
import type { Part } from '../../operations/kyma/rules/plan.js';
import { unstamped } from '../../lib/kube/apply/index.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import { keyOf } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { groupsOf } from '../../lib/groups.js';

function copiedFieldsOf(object: KubeObject): unknown[] {
  const { labels, annotations } = unstamped(object).metadata;
  return [labels, annotations, object.spec];
}

async function liveCopies(
  runtime: KubeClient,
  part: Part,
  desired: KubeObject[],
): Promise<(KubeObject | undefined)[]> {
  if (part === 'crds') return Promise.all(desired.map((crd) => runtime.get(crd)));
  if (part !== 'catalog') return [];
  const lists = groupsOf(desired, ({ kind }) => kind).map(([{ apiVersion, kind, metadata }]) =>
    runtime.list({ apiVersion, kind }, { namespace: metadata.namespace }).catch(ignoreAbsent),
  );
  return (await Promise.all(lists)).flat();
}

/** Those of a part's objects that an apply might change. */
export async function unlessCopied(
  runtime: KubeClient,
  part: Part,
  desired: KubeObject[],
): Promise<KubeObject[]> {
  const found = await liveCopies(runtime, part, desired);
  const copies = new Map(found.flatMap((live) => (live ? [[keyOf(live), copiedFieldsOf(live)]] : [])));
  return desired.filter((object) => !isDeepStrictEqual(copies.get(keyOf(object)), copiedFieldsOf(object)));
}
