import { mapLimited } from '../../support/concurrency.js';
import type { KubeClient, KubeObject } from '../types.js';
import { pause } from '../waiting.js';
import { checkAll, dryRun, releaseOf, type CheckOptions, type Release } from './check.js';
import { waitEstablished } from './established.js';
import { isRefusal, Refusals } from './refusals.js';
import { stagesOf } from './stages.js';

/** The API server takes a moment to act on a changed CRD, webhook or prerequisite. */
const catchUpDelaysMs = [50, 150, 400, 900];
const relaxDelaysMs = [20, 50, 100, 200, 400, 800, 1_600, 3_200];

export interface ApplyOptions extends CheckOptions {
  /** Awaited before each stage that writes. It throws to stop the apply, say when the run was superseded. */
  beforeStage?: () => Promise<void>;
  /** The caller has just had `checkAll` pass this very set, so it is not checked again. */
  checked?: boolean;
}

/** Checks a normalized set, applies it and resolves with the server's replies, in the same order. Safe to repeat. */
export async function applyInStages(
  client: KubeClient,
  objects: readonly KubeObject[],
  options: ApplyOptions,
): Promise<KubeObject[]> {
  if (!options.checked) await checkAll(client, objects, options);
  const release = await releaseOf(client, objects, options);
  const { dependencies, webhooks, concurrency } = release;
  const { foundations, rest, hooks } = stagesOf(objects);
  const replies = new Map<KubeObject, KubeObject>();
  const repliesTo = (sent: readonly KubeObject[]): KubeObject[] =>
    sent.flatMap((object) => replies.get(object) ?? []);

  /** Resolves with the objects whose failure `canWait`. */
  async function stage(
    batch: KubeObject[],
    canWait?: (object: KubeObject, error: unknown) => boolean,
  ): Promise<KubeObject[]> {
    if (batch.length === 0) return [];
    await options.beforeStage?.();
    const refusals = new Refusals();
    await mapLimited(batch, concurrency, async (object) => {
      try {
        replies.set(object, await write(release, object));
      } catch (error) {
        if (!canWait?.(object, error)) refusals.note(object, error);
      }
    });
    refusals.throwIfAny();
    return batch.filter((object) => !replies.has(object));
  }

  const needsWorkload = dependencies.needsWorkload.bind(dependencies);
  const isDependent = (object: KubeObject): boolean => dependencies.prerequisitesOf(object).length > 0;
  try {
    await stage(foundations);
    await waitEstablished(client, repliesTo(foundations));
    await checkOnFoundations(release, rest);
    const postponed = [
      ...(await stage(
        rest.filter((object) => !isDependent(object)),
        needsWorkload,
      )),
      ...(await stage(rest.filter(isDependent), needsWorkload)),
    ];
    await webhooks.restore();
    await stage(hooks);
    await stage(postponed);
  } catch (error) {
    // If this fails too, the annotation tells the next run what to restore.
    await webhooks.restore().catch(() => {});
    throw error;
  }
  await webhooks.restore();
  return repliesTo(objects);
}

/** Replaces one object, which a dead webhook among `ownWebhooks` cannot veto either. */
export async function replacePastOwnWebhooks(
  client: KubeClient,
  object: KubeObject,
  options: CheckOptions,
): Promise<void> {
  const release = await releaseOf(client, [object], options);
  const writeOptions = { manager: options.manager, timeoutMs: release.webhooks.writeTimeoutMs };
  try {
    await write({ ...release, apply: (each) => client.replace(each, writeOptions) }, object);
  } finally {
    await release.webhooks.restore();
  }
}

/**
 * Checks all that stands on the set's own CRDs and namespaces, changed just now or not: on a second
 * attempt they no longer look changed, and a refused release must stay refused.
 */
async function checkOnFoundations(release: Release, objects: KubeObject[]): Promise<void> {
  const { dependencies, concurrency } = release;
  const refusals = new Refusals();
  let pending = objects.filter((object) => dependencies.foundationsOf(object).length > 0);
  for (const delayMs of [...catchUpDelaysMs, undefined]) {
    const again: KubeObject[] = [];
    await mapLimited(pending, concurrency, (object) =>
      dryRun(release, object).catch((error: unknown) => {
        if (delayMs !== undefined && isRefusal(error) && dependencies.crdOf(object)) again.push(object);
        else refusals.note(object, error);
      }),
    );
    if (delayMs === undefined || again.length === 0) break;
    pending = again;
    await pause(delayMs);
  }
  refusals.throwIfAny();
}

/** The release's own dead webhook must not veto the write that mends it. */
async function write(release: Release, object: KubeObject): Promise<KubeObject> {
  const attemptsByCause = new Map<string | undefined, number>();
  for (;;) {
    try {
      return await release.apply(object);
    } catch (error) {
      const dead = release.webhooks.deadIn(error);
      if (!dead && !release.dependencies.explainsAbsence(object, error)) throw error;
      const attempts = attemptsByCause.get(dead) ?? 0;
      const delayMs = (dead ? relaxDelaysMs : catchUpDelaysMs)[attempts];
      if (delayMs === undefined) throw error;
      attemptsByCause.set(dead, attempts + 1);
      if (dead) await release.webhooks.relax(dead);
      await pause(delayMs);
    }
  }
}
