// What a record's state means.
import { versionIn } from '../../kyma/rules/revision.js';
import type { RolloutState, RolloutStatus } from './types.js';

export const isRollback = (state: RolloutState): boolean => state === 'RollingBack' || state === 'RolledBack';

export const isUnderWay = (state: RolloutState): boolean =>
  state === 'Progressing' || state === 'Paused' || state === 'Halted';

export const isStopped = (state: RolloutState): boolean => state === 'Halted' || state === 'Aborted';

export const isOpen = ({ state }: RolloutStatus): boolean => isUnderWay(state) || state === 'RollingBack';

export const letsThrough = ({ state }: RolloutStatus): boolean =>
  state === 'Progressing' || state === 'Succeeded';

/** Whether the record is usable. If not, it is rebuilt from what the clusters run. */
export const hasBaseline = ({ state, lastGood }: RolloutStatus): boolean =>
  !!lastGood || (state !== 'Succeeded' && state !== 'NoPolicy');

export const hasPassedAWave = ({ waves }: RolloutStatus): boolean => waves.some(({ passedAt }) => passedAt);

/** Whether the rollout succeeded only because there was no cluster to change. */
export const isUnproven = (status: RolloutStatus): boolean =>
  status.state === 'Succeeded' && !hasPassedAWave(status);

/** Whether a failure or a person has stopped this version. */
export const hasStopped = (status: RolloutStatus | undefined, version: string): boolean =>
  !!status && versionIn(status.target) === version && !letsThrough(status) && hasBaseline(status);
