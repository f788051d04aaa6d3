// A policy's own rollback is the order that a person would give. It rejects the version, so it cannot repeat.
import { clip } from '../../../lib/text.js';
import { wasLost } from './initial-members.js';
import type { Rule } from './policy.js';
import { canBeOrdered, obey } from './record.js';
import type { RolloutStatus } from './types.js';

const longestReason = 500;

const isAskedFor = ({ state }: RolloutStatus, rule: Rule): boolean =>
  state === 'Halted' && 'policy' in rule && !!rule.policy.autoRollback;

function refusal(status: RolloutStatus): string | undefined {
  if (!canBeOrdered.rollback(status)) return 'there is no earlier version to go back to';
  if (wasLost(status)) return 'nothing is known to have failed';
  // A few late clusters must not take back a fleet that has long run the version.
  if (status.lastGood === status.target) return 'the version had passed every wave';
  return undefined;
}

export const willRollBack = (status: RolloutStatus, rule: Rule): boolean =>
  isAskedFor(status, rule) && !refusal(status);

/** Orders the rollback of a halted rollout, if its policy asks for one and it is safe. */
export function rolledBackByPolicy(status: RolloutStatus, rule: Rule, now: Date): RolloutStatus {
  if (!willRollBack(status, rule)) return status;
  const reason = clip(status.message, longestReason);
  return obey(status, { verb: 'rollback', by: `RolloutPolicy ${rule.name}`, at: now.toISOString(), reason });
}

/** Says why a rollout stays halted although its policy asks for a rollback. */
export function withRefusal(status: RolloutStatus, rule: Rule): RolloutStatus {
  const why = isAskedFor(status, rule) && refusal(status);
  const note = why ? `; it is not rolled back automatically, because ${why}` : '';
  return status.message.endsWith(note) ? status : { ...status, message: status.message + note };
}
