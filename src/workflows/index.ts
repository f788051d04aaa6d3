export { sweep } from './sweep.js';
export { ca } from './ca/index.js';
export { watcher } from './watcher/index.js';
