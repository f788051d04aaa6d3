// Deletes an object so that it can be recreated, when a change touches an immutable field.
import { PawlError } from '../../errors.js';
import { ApiError } from '../errors.js';
import { describe, groupKindOf, holds, keyOf, kinds } from '../objects.js';
import type { KubeClient, KubeObject, ObjectId } from '../types.js';
import { pause } from '../../timing.js';
import { addressesOf, withoutAddresses } from './addresses.js';
import { deleteRound } from './delete.js';
import { valueAt } from './fields.js';
import { DeletionGuard } from './guard.js';
import { entriesOf } from './ownership.js';
import { refusal } from './refusals.js';
import type { Release } from './release.js';
import type { Remedy } from './types.js';
import { isLive } from '../health/pod.js';
import type { Pod } from '../health/types.js';

const replaceAnnotation = 'pawl.dev/replace';

/** Objects of these kinds hold no data, so recreating them loses nothing. */
const replaceableKinds = [
  'Job.batch',
  'RoleBinding.rbac.authorization.k8s.io',
  'ClusterRoleBinding.rbac.authorization.k8s.io',
];

/** A pod that is waiting for one of these reasons has done no work, and may never start. */
const stuckReasons = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'CreateContainerConfigError'];

const goneDelaysMs = [50, 150, 400, 900, 1_500, 2_000];

/** Throws a refusal if the annotation is there and is neither "true" nor "false". */
export function checkReplaceAnnotation({ metadata }: KubeObject): void {
  if (!['true', 'false'].includes(metadata.annotations?.[replaceAnnotation] ?? 'false'))
    throw refusal(`its annotation ${replaceAnnotation} must be "true" or "false"`);
}

function isStuck(pod: KubeObject): boolean {
  if (valueAt(pod, ['status', 'conditions', { type: 'PodScheduled' }, 'reason']) === 'Unschedulable')
    return true;
  const states = ['initContainerStatuses', 'containerStatuses']
    .flatMap((list) => valueAt(pod, ['status', list]) ?? [])
    .map((status) => valueAt(status, ['state']));
  return (
    !states.some((state) => valueAt(state, ['running'])) &&
    states.some((state) => stuckReasons.includes(String(valueAt(state, ['waiting', 'reason']))))
  );
}

/** A Job that cannot start its pods does not count, or it would hold up the release that corrects it. */
async function isRunning(client: KubeClient, job: KubeObject): Promise<boolean> {
  if (['Complete', 'Failed', 'Suspended'].some((type) => holds(job, type))) return false;
  const labels = valueAt(job, ['spec', 'selector', 'matchLabels']) as Record<string, string> | undefined;
  const pods = await client.list<Pod>(kinds.Pod, { namespace: job.metadata.namespace, labels });
  const active = pods.filter(isLive);
  // An unfinished Job whose pods have all ended is about to start another, so it counts as running.
  return active.length === 0 ? pods.length > 0 : !active.every(isStuck);
}

/** Returns why the object must not be deleted, if there is a reason. Throws if a dry-run deletion fails. */
export async function objectionTo(
  release: Release,
  shipped: ObjectId,
  live: KubeObject,
): Promise<string | undefined> {
  const { client } = release;
  const kept = await new DeletionGuard(client, { departing: [shipped] }).judge(live);
  if (kept) return kept.reason;
  if (valueAt(live, ['spec', 'persistentVolumeClaimRetentionPolicy', 'whenDeleted']) === 'Delete')
    return 'its claims would be deleted with it';
  await release.pass(() => client.delete(live, { uid: live.metadata.uid, dryRun: true }));
  return undefined;
}

/** Deletes the object with exactly this UID, if the guard agrees, and waits briefly until it is gone. */
export async function remove({ client, webhooks, options }: Release, live: KubeObject): Promise<void> {
  const spare = ({ metadata }: KubeObject): boolean => metadata.uid !== live.metadata.uid;
  for (const delayMs of goneDelaysMs) {
    const { left, kept } = await deleteRound(
      client,
      [live],
      { spare, inventory: options.inventory },
      webhooks,
    );
    const reason = kept.find(({ id }) => keyOf(id) === keyOf(live))?.reason;
    if (reason) throw refusal(`${describe(live)} is kept because ${reason}`);
    if (left.length === 0) return;
    await pause(delayMs);
  }
  throw new PawlError(
    'Terminating',
    `${describe(live)} is being deleted to make way, and a finalizer holds it`,
  );
}

/** The old object still counts against the quota. Admission checks quota last, so all else has passed. */
function ignoreCountQuota(error: unknown): void {
  if (!(error instanceof ApiError && /exceeded quota: \S+ requested: count\/[^,]*, used/.test(error.message)))
    throw error;
}

/** Plans a replacement if the server refuses the change as an update but would accept it as a new object. */
export async function replaceObject(
  release: Release,
  object: KubeObject,
  live: KubeObject,
  error: ApiError,
): Promise<Remedy> {
  await release.checkCreation(withoutAddresses(object, addressesOf(live))).catch(ignoreCountQuota);
  const refused = (cause: string): ApiError =>
    new ApiError(error.status, error.reason, `${cause}: ${causeIn(error, object)}`);
  const objection = await objectionTo(release, object, live);
  if (objection) throw refused(`it cannot be changed in place, and is not replaced because ${objection}`);

  const { manager, ownWebhooks: inventory = [] } = release.options;
  const isOurs =
    entriesOf(live).some((entry) => entry.manager === manager) ||
    inventory.some((id) => keyOf(id) === keyOf(live));
  const optedOut = object.metadata.annotations?.[replaceAnnotation] === 'false';
  const byKind = replaceableKinds.includes(groupKindOf(object)) && isOurs;
  // The live annotation counts too, so a person can allow it on one cluster and a rollback can undo it.
  const asked = [object, live].some(({ metadata }) => metadata.annotations?.[replaceAnnotation] === 'true');
  if (optedOut || !(byKind || asked))
    throw refused(
      `it cannot be changed in place, and is replaced only if annotated ${replaceAnnotation}: "true"`,
    );
  if (
    groupKindOf(object) === 'Job.batch' &&
    !live.metadata.deletionTimestamp &&
    (await isRunning(release.client, live))
  )
    throw new PawlError(
      'JobRunning',
      `${describe(object)} is still running, and is replaced once it has finished`,
    );
  return { replaces: true, note: causeIn(error, object), run: () => remove(release, live) };
}

const causeIn = ({ message }: ApiError, object: KubeObject): string =>
  message.replace(`${describe(object)}: `, '').replace(/^\S+ "[^"]*" is invalid: /, '');
