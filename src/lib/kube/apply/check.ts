// Asks the server about every object of a release before any is written.
import { mapLimited } from '../../concurrency.js';
import { digestOf } from '../../digest.js';
import { classOf } from '../../errors.js';
import { retryOnConflict } from '../edits.js';
import { ApiError, UnknownKindError } from '../errors.js';
import { describe } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { clashesAmong } from './check-names.js';
import { changedKeysOf, checkInSubstitute, hingesOnNamespace } from './check-namespace.js';
import { breaksLastingRule, checkAgainstSchema } from './check-schema.js';
import { settleOwnership } from './handover.js';
import { isCrd, isNamespace } from './kinds.js';
import { isMalformed, isRefusal, refusal, Refusals } from './refusals.js';
import { type CheckOptions, Release } from './release.js';
import { remedyFor } from './remedies.js';
import { checkReplaceAnnotation } from './replace.js';
import { stagesOf } from './stages.js';

export interface Verdict {
  /** The object as the apply would leave it, if the server could tell. */
  result?: KubeObject;
  /** The live object would be deleted, and made anew. */
  replaces?: boolean;
  note?: string;
  /** What must happen before the server can give its last word. */
  finalAfter?: string;
  /** A refusal, or `JobRunning`. */
  error?: unknown;
}

/** A CRD or a namespace that the release creates, or changes in a way that matters to its objects. */
interface Pending {
  shipped: KubeObject;
  live?: KubeObject;
  /** Absent if it is refused. */
  next?: KubeObject;
}

const isWaiting = (error: unknown): boolean => classOf(error) === 'JobRunning';

/** Judges an object by the cluster as it is. Throws if it cannot be delivered. */
export async function judge(release: Release, object: KubeObject): Promise<Verdict> {
  const { dependencies, webhooks, options } = release;
  const mode = { dryRun: true };
  try {
    return await retryOnConflict(async () => {
      try {
        const result = await release.apply(object, mode);
        // What follows an apply is never refused, so only a preview needs to see it.
        const isPreview = options.readOnly && result.metadata.resourceVersion;
        return { result: isPreview ? await settleOwnership(release, object, result, mode) : result };
      } catch (error) {
        return remedyFor(release, object, error);
      }
    });
  } catch (error) {
    const undecided =
      (options.readOnly && webhooks.deadIn(error) !== undefined) ||
      dependencies.explainsAbsence(object, error) ||
      dependencies.needsWorkload(object, error);
    if (undecided) return { finalAfter: 'more of the release is applied' };
    throw error;
  }
}

/** Judges an object as far as the server can while its CRD or its namespace is not as the release wants it. */
async function judgeAhead(release: Release, object: KubeObject, pending: Pending[]): Promise<Verdict> {
  const crd = pending.find(({ shipped }) => isCrd(shipped));
  const namespace = pending.find(({ shipped }) => isNamespace(shipped));
  const finalAfter = `${describe((crd ?? namespace)!.shipped)} is applied`;
  if (pending.some(({ next }) => !next)) return { finalAfter };
  const change = namespace && (namespace.live ? changedKeysOf(namespace.live, namespace.next!) : 'created');
  if (crd)
    await checkAgainstSchema(
      release,
      object,
      crd.next!,
      change === 'created' ? undefined : object.metadata.namespace,
    );
  if (crd && !crd.live) return { finalAfter };
  try {
    return { ...(await (change === 'created' ? checkInSubstitute : judge)(release, object)), finalAfter };
  } catch (error) {
    if (!isRefusal(error)) throw error;
    const byOldSchema =
      crd &&
      (error instanceof UnknownKindError ||
        (error instanceof ApiError &&
          isMalformed(error) &&
          !breaksLastingRule(error, object, crd.live, crd.next!)));
    const mayPass =
      byOldSchema ||
      release.dependencies.needsWorkload(object, error) ||
      (change && (await hingesOnNamespace(release.client, object, error, change)));
    if (!mayPass) throw error;
  }
  return { finalAfter };
}

async function pendingOf(
  client: KubeClient,
  shipped: KubeObject,
  verdict: Verdict,
): Promise<Pending | undefined> {
  const next = verdict.replaces ? shipped : verdict.result;
  const live = next?.metadata.resourceVersion ? await client.get(shipped) : undefined;
  if (!live || !next) return { shipped, next };
  const changes = isCrd(shipped)
    ? digestOf(live.spec) !== digestOf(next.spec)
    : changedKeysOf(live, next).length > 0;
  return changes ? { shipped, live, next } : undefined;
}

/** A verdict on every object that is not unchanged. */
export async function judgeAll(release: Release): Promise<Map<KubeObject, Verdict>> {
  const { client, dependencies, concurrency } = release;
  const { foundations, rest, hooks } = stagesOf(release.objects.filter((each) => !release.unchanged(each)));
  const verdicts = new Map<KubeObject, Verdict>();
  const pending = new Map<KubeObject, Pending | undefined>();

  async function verdictOn(object: KubeObject): Promise<Verdict> {
    try {
      checkReplaceAnnotation(object);
      release.setOnce(object);
      const awaited = dependencies.foundationsOf(object).flatMap((each) => pending.get(each) ?? []);
      return await (awaited.length > 0 ? judgeAhead(release, object, awaited) : judge(release, object));
    } catch (error) {
      if (!isRefusal(error) && !isWaiting(error)) throw error;
      return { error };
    }
  }

  const needed = new Set(rest.flatMap((object) => dependencies.foundationsOf(object)));
  for (const stage of [foundations, [...rest, ...hooks]]) {
    await mapLimited(stage, concurrency, async (object) => {
      const verdict = await verdictOn(object);
      verdicts.set(object, verdict);
      if (needed.has(object)) pending.set(object, await pendingOf(client, object, verdict));
    });
  }
  const crds = new Map(foundations.filter(isCrd).map((crd) => [verdicts.get(crd)?.result, crd]));
  const results = [...crds.keys()].filter((result) => result !== undefined);
  for (const [result, cause] of await clashesAmong(client, results))
    verdicts.set(crds.get(result)!, { error: refusal(cause) });
  return verdicts;
}

/** Throws one `Refused` error for all that cannot be delivered, or else `JobRunning` for a Job in the way. */
export function assertDeliverable(verdicts: Map<KubeObject, Verdict>): void {
  const refusals = new Refusals();
  for (const [object, { error }] of verdicts) if (error && !isWaiting(error)) refusals.note(object, error);
  refusals.throwIfAny();
  for (const { error } of verdicts.values()) if (error instanceof Error) throw error;
}

/**
 * Throws what `applyInStages` would throw before its first write. It writes only to pass a dead own webhook.
 * Resolves with the live objects that the apply would skip.
 */
export async function checkAll(
  client: KubeClient,
  objects: readonly KubeObject[],
  options: CheckOptions,
): Promise<KubeObject[]> {
  const release = await Release.read(client, objects, options);
  await release.webhooks.restoringAfter(async () => assertDeliverable(await judgeAll(release)));
  return objects.flatMap((object) => release.unchanged(object) ?? []);
}

/** What an apply would do to each object. It makes nothing but reads and dry runs. */
export const previewAll = async (
  client: KubeClient,
  objects: readonly KubeObject[],
  options: CheckOptions,
): Promise<Map<KubeObject, Verdict>> =>
  judgeAll(await Release.read(client, objects, { ...options, readOnly: true }));
