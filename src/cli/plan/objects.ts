// What an apply or a prune would do to each object, by reads and server-side dry runs.
import { group, runtimeNamespace } from '../../domain/kyma/names.js';
import { describe, groupOf, idOf, kinds } from '../../domain/objects.js';
import { diffOf } from '../../domain/preview/diff.js';
import type { ObjectChange } from '../../domain/preview/types.js';
import { type CheckOptions, dryRun, releaseOf } from '../../kube/apply/check.js';
import { isRefusal, stagesOf } from '../../kube/apply/index.js';
import { UnknownKindError } from '../../kube/errors.js';
import type { KubeClient, KubeObject, ObjectId } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { messageOf } from '../../support/errors.js';

export const changeOf = (
  change: ObjectChange['change'],
  { apiVersion, kind, metadata: { namespace, name } }: ObjectId,
  more?: Pick<ObjectChange, 'diff' | 'note'>,
): ObjectChange => ({ change, apiVersion, kind, namespace, name, ...more });

/** The version that a release names may not be served yet, or any longer. */
export async function findLive(runtime: KubeClient, id: ObjectId): Promise<KubeObject | undefined> {
  const served = (await runtime.discover(id)) ?? (await runtime.discoverAnyVersion(groupOf(id), id.kind));
  return served && runtime.get({ ...id, apiVersion: served.apiVersion });
}

/** A first run makes Kyma's namespace and CRDs before all else. */
const awaitsSetUp = async (runtime: KubeClient, object: KubeObject, error: unknown): Promise<boolean> =>
  error instanceof UnknownKindError
    ? groupOf(object) === group
    : object.metadata.namespace === runtimeNamespace &&
      !(await runtime.get(idOf(kinds.Namespace, runtimeNamespace)));

/** Objects that would stay as they are are left out. */
export async function previewApply(
  runtime: KubeClient,
  objects: KubeObject[],
  options: CheckOptions,
): Promise<ObjectChange[]> {
  const release = await releaseOf(runtime, objects, options);
  const changes = new Map<KubeObject, ObjectChange | undefined>();

  async function judge(object: KubeObject): Promise<ObjectChange | undefined> {
    const live = await findLive(runtime, object);
    const undecided = (needed: string): ObjectChange =>
      changeOf(live ? 'unchecked' : 'created', object, { note: `can be checked only after ${needed}` });
    try {
      const result = await dryRun(release, object);
      if (!result) return undecided('more of the release is applied');
      const diff = live && diffOf(live, result);
      return live ? (diff ? changeOf('changed', object, { diff }) : undefined) : changeOf('created', object);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const pending = release.dependencies.foundationsOf(object).find((each) => changes.get(each));
      if (pending) return undecided(`${describe(pending)} is applied`);
      if (await awaitsSetUp(runtime, object, error)) return undecided('the runtime is set up');
      return changeOf('refused', object, { note: messageOf(error).replace(`${describe(object)}: `, '') });
    }
  }

  const { foundations, rest, hooks } = stagesOf(objects);
  for (const stage of [foundations, [...rest, ...hooks]])
    await mapLimited(stage, release.concurrency, async (object) => changes.set(object, await judge(object)));
  return objects.flatMap((object) => changes.get(object) ?? []);
}
