import type { Feature } from './feature.js';
import { kymaFeature } from './kyma.js';
import { kymaMetrics } from './kyma-metrics.js';
import { packages } from './packages.js';
import { rolloutFeature } from './rollout.js';
import { shootFeature } from './shoot.js';
import { watcherFeature } from './watcher.js';
import { validatorFeature } from './webhook-validator.js';
import { webhookWiringFeature } from './webhook.js';

export const features: Feature[] = [
  kymaFeature,
  kymaMetrics,
  rolloutFeature,
  watcherFeature,
  shootFeature,
  packages,
  webhookWiringFeature,
  validatorFeature,
];
