import type { Feature } from './feature.js';
import { kymaFeature } from './kyma.js';
import { kymaMetrics } from './kyma-metrics.js';
import { packages } from './packages.js';
import { shootFeature } from './shoot.js';
import { watcherFeature } from './watcher.js';

export const features: Feature[] = [kymaFeature, kymaMetrics, watcherFeature, shootFeature, packages];
