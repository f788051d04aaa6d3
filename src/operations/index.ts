import type { Feature } from '../engine/definition.js';
import { kymaFeature } from './kyma/index.js';
import { kymaMetrics } from './kyma/klm-compat/metrics.js';
import { packages } from './packages/index.js';
import { rolloutFeature } from './rollout/index.js';
import { shootFeature } from './shoot/index.js';
import { watcherFeature } from './watcher/index.js';
import { validatorFeature } from './webhook/validator.js';
import { webhookWiringFeature } from './webhook/index.js';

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
