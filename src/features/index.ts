import type { Feature } from './feature.js';
import { kymaMetrics } from './kyma-metrics.js';
import { watcherFeature } from './watcher.js';

export const features: Feature[] = [kymaMetrics, watcherFeature];
