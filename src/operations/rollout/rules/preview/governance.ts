// Describes for people which policy governs a track.
import { type Gate, recordFor, ruleFor } from '../gate.js';
import { channelsOf } from '../policy-scope.js';
import { ruleAmong } from '../policy.js';
import type { RolloutStatus, Track } from '../types.js';
import type { Governance } from './types.js';

export function governanceOf(
  gate: Gate,
  track: Track,
  status: RolloutStatus | undefined = recordFor(gate, track)?.status,
): Governance {
  const rule = ruleFor(gate, track, status);
  if (rule && 'invalid' in rule) return { policy: rule.name, invalid: rule.invalid };
  if (!rule?.name) return {};
  if (ruleAmong(gate.policies, track)?.name === rule.name) return { policy: rule.name };
  const live = gate.policies.find(
    ({ metadata }) => metadata.name === rule.name && metadata.namespace === track.namespace,
  );
  if (!live) return { policy: rule.name, kept: 'Deleted' };
  const inChannel = channelsOf(live)?.includes(track.channel) ?? true;
  return { policy: rule.name, kept: inChannel ? 'Unlisted' : 'OtherChannels' };
}

const whyKept = {
  Deleted: 'is gone',
  Unlisted: 'no longer lists the module',
  OtherChannels: 'no longer lists the channel',
};

export function describeGovernance({ policy, kept, invalid }: Governance): string {
  if (!policy) return 'no policy (slow start)';
  if (invalid) return `RolloutPolicy ${policy} (blocked)`;
  return kept ? `a kept copy of RolloutPolicy ${policy}, which ${whyKept[kept]}` : `RolloutPolicy ${policy}`;
}
