import type { KymaActivities, KymaWaits } from '../../activities/kyma/index.js';
import type { Step, StepContext } from '../runner/step.js';

export type KymaStep = Step<KymaActivities, KymaWaits>;
export type KymaContext = StepContext<KymaActivities, KymaWaits>;
