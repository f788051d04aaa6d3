import type { Feature } from './feature.js';
import { kymaMetrics } from './kyma-metrics.js';

export const features: Feature[] = [kymaMetrics];
