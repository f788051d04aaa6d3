export { sweep } from './runner/sweep.js';
export { ca } from './watcher/ca.js';
export { watcher } from './watcher/index.js';
export { kyma } from './kyma/index.js';
export { mandatory } from './mandatory/index.js';
export { shoot } from './shoot/index.js';
export { configuration, provider } from './packages/index.js';
export { rollout } from './rollout/index.js';
export { webhook } from './webhook/index.js';
