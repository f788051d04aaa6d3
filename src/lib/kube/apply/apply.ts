import { retryOnConflict } from '../edits.js';
import type { KubeClient, KubeObject } from '../types.js';
import { pause } from '../../timing.js';
import { assertDeliverable, judge, judgeAll } from './check.js';
import { waitEstablished } from './established.js';
import { settleOwnership } from './handover.js';
import { isCrd, isNamespace } from './kinds.js';
import { isRefusal, mapRefusable } from './refusals.js';
import { type CheckOptions, Release } from './release.js';
import { remedyFor } from './remedies.js';
import { stagesOf } from './stages.js';

/** The API server takes a moment to act on a changed CRD, namespace or prerequisite. */
const catchUpDelaysMs = [50, 150, 400, 900];

export interface ApplyOptions extends CheckOptions {
  /** The caller has just had `checkAll` pass this very set, so it is not checked again. */
  checked?: boolean;
}

/** Checks a normalized set, applies it and resolves with the server's replies, in the same order. Safe to repeat. */
export async function applyInStages(
  client: KubeClient,
  objects: readonly KubeObject[],
  options: ApplyOptions,
): Promise<KubeObject[]> {
  const release = await Release.read(client, objects, options);
  const { dependencies, webhooks, concurrency } = release;
  const { foundations, rest, hooks } = stagesOf(objects.filter((each) => !release.unchanged(each)));
  const replies = new Map<KubeObject, KubeObject>();
  const repliesTo = (sent: readonly KubeObject[]): KubeObject[] =>
    sent.flatMap((object) => replies.get(object) ?? release.unchanged(object) ?? []);

  /** Resolves with the objects whose failure `canWait`. */
  async function stage(
    batch: KubeObject[],
    canWait?: (object: KubeObject, error: unknown) => boolean,
  ): Promise<KubeObject[]> {
    if (batch.length === 0) return [];
    await options.beforeStage?.();
    await mapRefusable(batch, concurrency, async (object) => {
      try {
        replies.set(object, await write(release, object));
      } catch (error) {
        if (!canWait?.(object, error)) throw error;
      }
    });
    return batch.filter((object) => !replies.has(object));
  }

  const needsWorkload = dependencies.needsWorkload.bind(dependencies);
  const isDependent = (object: KubeObject): boolean => dependencies.prerequisitesOf(object).length > 0;
  return webhooks.restoringAfter(async () => {
    const verdicts = options.checked ? undefined : await judgeAll(release);
    if (verdicts) assertDeliverable(verdicts);
    // Without verdicts, any of them may have been checked before its CRD or namespace was changed.
    const unsure = rest.filter(
      (object) =>
        dependencies.foundationsOf(object).some((each) => !release.unchanged(each)) &&
        (!verdicts || verdicts.get(object)?.finalAfter),
    );

    await stage(foundations.filter(isNamespace));
    await checkAgain(
      release,
      unsure.filter((object) => !dependencies.crdOf(object)),
    );
    await stage(foundations.filter(isCrd));
    await waitEstablished(client, repliesTo(foundations));
    await checkAgain(
      release,
      unsure.filter((object) => dependencies.crdOf(object)),
    );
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
    return repliesTo(objects);
  });
}

async function catchingUp<T>(attempt: () => Promise<T>, mayPass: (error: unknown) => boolean): Promise<T> {
  for (const delayMs of catchUpDelaysMs) {
    try {
      return await attempt();
    } catch (error) {
      if (!mayPass(error)) throw error;
      await pause(delayMs);
    }
  }
  return attempt();
}

/** Gets the server's last word on objects whose namespace or CRD has just been written. */
async function checkAgain(release: Release, objects: KubeObject[]): Promise<void> {
  // Once one refusal has outlasted the wait, the server has caught up for the others too.
  let caughtUp = false;
  await mapRefusable(objects, release.concurrency, (object) =>
    catchingUp(
      () => judge(release, object),
      (error) => isRefusal(error) && !caughtUp,
    ).catch((error: unknown) => {
      caughtUp = true;
      throw error;
    }),
  );
}

async function write(release: Release, object: KubeObject): Promise<KubeObject> {
  const apply = (): Promise<KubeObject> =>
    catchingUp(
      () => release.apply(object),
      (error) => release.dependencies.explainsAbsence(object, error),
    );
  const reply = await apply().catch(async (error: unknown) => {
    await retryOnConflict(async () => (await remedyFor(release, object, error)).run());
    return apply();
  });
  return settleOwnership(release, object, reply);
}
