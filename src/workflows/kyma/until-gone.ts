import type { KymaWaits } from '../../activities/kyma/index.js';
import type { ObjectRef } from '../../engine/operation.js';
import type { KymaContext } from './types.js';

type Blocker = Parameters<KymaWaits['awaitRuntimeObjectGone']>[1];

/** Repeats a round of deletions, each time waiting for the object that held the last one up. */
export async function untilGone(
  { until }: KymaContext,
  ref: ObjectRef,
  round: () => Promise<Blocker | undefined>,
): Promise<void> {
  for (let blocker = await round(); blocker; blocker = await round()) {
    const id = blocker;
    await until((waits) => waits.awaitRuntimeObjectGone(ref, id));
  }
}
