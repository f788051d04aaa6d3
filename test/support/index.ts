export { faults } from '../../src/sandbox/kubelet/types.js';
export { operatorFinalizer } from '../../src/sandbox/modules/operator.js';
export { sampleModule } from '../../src/sandbox/modules/sample.js';
export type { PawlProcess } from '../../src/sandbox/pawl-process.js';
export type { Cluster } from '../../src/sandbox/servers/cluster.js';
export { pawl, run } from './cli.js';
export { eventually } from './eventually.js';
export { hasUpstream, upstream } from './upstream.js';
export { startWorld, type World } from './world.js';
