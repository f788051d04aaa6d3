// What an apply or a prune would do to each object, by reads and server-side dry runs.
import { group, runtimeNamespace } from '../../operations/kyma/rules/names.js';
import { describe, groupOf, idOf, kinds } from '../../lib/kube/objects.js';
import { diffOf } from '../../operations/rollout/rules/preview/diff.js';
import { effectOf } from '../../operations/rollout/rules/preview/effect.js';
import type { ObjectChange } from '../../operations/rollout/rules/preview/types.js';
import { type CheckOptions, previewAll, unstamped, type Verdict } from '../../lib/kube/apply/index.js';
import { UnknownKindError } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf, messageOf } from '../../lib/errors.js';

export const changeOf = (
  change: ObjectChange['change'],
  { apiVersion, kind, metadata: { namespace, name } }: ObjectId,
  more?: Pick<ObjectChange, 'effect' | 'diff' | 'note'>,
): ObjectChange => ({ change, apiVersion, kind, namespace, name, ...more });

/** Reads the object at any served version, because the release's version may not be served. */
export async function findLive(runtime: KubeClient, id: ObjectId): Promise<KubeObject | undefined> {
  const live = await runtime.get(id);
  if (live || (await runtime.discover(id))) return live;
  const served = await runtime.discoverAnyVersion(groupOf(id), id.kind);
  return served && runtime.get({ ...id, apiVersion: served.apiVersion });
}

/** Whether the error is only that a first run has not yet created Kyma's namespace and CRDs. */
const awaitsSetUp = async (runtime: KubeClient, object: KubeObject, error: unknown): Promise<boolean> =>
  error instanceof UnknownKindError
    ? groupOf(object) === group
    : object.metadata.namespace === runtimeNamespace &&
      !(await runtime.get(idOf(kinds.Namespace, runtimeNamespace)));

async function changeBy(
  runtime: KubeClient,
  object: KubeObject,
  { result, replaces, note, finalAfter, error }: Verdict,
): Promise<ObjectChange | undefined> {
  const live = await findLive(runtime, object);
  const undecided = (needed: string): ObjectChange =>
    changeOf(live ? 'unchecked' : 'created', object, { note: `can be checked only after ${needed}` });
  if (classOf(error) === 'JobRunning') return changeOf('replaced', object, { note: 'once it has finished' });
  if (error) {
    if (await awaitsSetUp(runtime, object, error)) return undecided('the runtime is set up');
    return changeOf('refused', object, { note: messageOf(error).replace(`${describe(object)}: `, '') });
  }
  if (replaces) return changeOf('replaced', object, { note, effect: live && effectOf(live, undefined) });
  if (!result && !note && finalAfter) return undecided(finalAfter);
  if (!live) return changeOf('created', object, { note });
  if (!result) return changeOf('changed', object, { note, effect: effectOf(live, undefined) });
  const diff = diffOf(unstamped(live), unstamped(result));
  return diff ? changeOf('changed', object, { diff, effect: effectOf(live, result) }) : undefined;
}

/** Objects that would stay as they are are left out. */
export async function previewApply(
  runtime: KubeClient,
  objects: KubeObject[],
  options: CheckOptions,
): Promise<ObjectChange[]> {
  const verdicts = await previewAll(runtime, objects, options);
  const changes = await mapLimited(objects, 8, (object) => changeBy(runtime, object, verdicts.get(object)!));
  return changes.filter((change) => change !== undefined);
}
