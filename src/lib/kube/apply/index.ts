export { applyInStages, type ApplyOptions } from './apply.js';
export { checkAll, previewAll, type Verdict } from './check.js';
export { deleteInWaves, goesBeforeOperator, isCustomResource, type WaveOptions } from './delete.js';
export {
  bareId,
  type Collection,
  collectionsIn,
  firstIn,
  getAtAnyVersion,
  hasContents,
} from './guard-contents.js';
export { DeletionGuard, type GuardOptions, type Kept } from './guard.js';
export { assertStaying, waitEstablished } from './established.js';
export { normalize } from './normalize.js';
export { isRefusal, mapRefusable, refusal, Refusals } from './refusals.js';
export type { CheckOptions } from './release.js';
export { stagesOf } from './stages.js';
export { contentDigestOf, unstamped } from './stamp.js';
