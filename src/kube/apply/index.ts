export { applyInStages, replacePastOwnWebhooks, type ApplyOptions } from './apply.js';
export { checkAll, type CheckOptions } from './check.js';
export { deleteInWaves, wavesOf, type WaveOptions } from './delete.js';
export { waitEstablished } from './established.js';
export { normalize, withoutStringData } from './normalize.js';
export { isRefusal, Refusals } from './refusals.js';
export { stagesOf, type Stages } from './stages.js';
export { contentDigestOf } from './stamp.js';
