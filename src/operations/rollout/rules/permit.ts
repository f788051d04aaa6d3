// Decides which revision a cluster may run. It keeps its current one unless a record says otherwise, so
// anything missing, stale or invalid blocks the change.
import { installedRevision } from '../../kyma/rules/installed.js';
import type { RolloutNeed } from '../../kyma/rules/plan.js';
import { isDowngrade } from '../../kyma/rules/resolve.js';
import { namedRevision, versionIn } from '../../kyma/rules/revision.js';
import type { Kyma, Manifest, ModuleStatus } from '../../kyma/rules/types.js';
import { convergedOf, holdOf } from '../../../engine/annotations.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { belongsTo, lastAdmission } from './admission.js';
import { channelOf, type Gate, recordFor, ruleFor } from './gate.js';
import { defaultRule, type Rule } from './policy.js';
import { hasBaseline, isRollback, isUnproven, letsThrough } from './states.js';
import { mandatoryChannel, refOfTrack, type Rollout, type RolloutStatus, type Track } from './types.js';

export interface Applicant {
  kyma: Kyma;
  /** The revision whose writes have begun. Absent for a first install. */
  running?: string;
  /** The revision that its Manifest names. */
  named?: string;
  /** The channel that its Manifest is in. */
  channel?: string;
  /** Its Manifest is being deleted. */
  leaving?: boolean;
  /** It has no Manifest, and only its runtime says what it runs. */
  recovered?: boolean;
}

export function applicantOf(kyma: Kyma, manifest: Manifest | undefined, entry?: ModuleStatus): Applicant {
  if (!manifest) return { kyma };
  const named = namedRevision(manifest);
  return {
    kyma,
    named,
    running: installedRevision(manifest, entry) ?? named,
    channel: channelOf(manifest) ?? '',
    leaving: isDeleting(manifest),
  };
}

/** Without a `revision`, an existing Manifest stays as it is and a missing one is not created yet. */
export interface Permit {
  revision?: string;
  rollback?: boolean;
  need?: RolloutNeed;
}

type Offered = Track & { version: string };

/** Whether the Kyma has been Ready before, so that adding a mandatory module to it is a gated change. */
export const isEstablished = ({ status }: Kyma): boolean => !!status?.activeChannel;

function byAdmission(record: Rollout, offer: Offered, { kyma }: Applicant, rule: Rule): Permit | undefined {
  const { status } = record;
  const admission = lastAdmission(kyma, offer.module);
  if (!status || !belongsTo(admission, offer, status) || admission.suspended || holdOf(record))
    return undefined;
  if (admission.rollback)
    return isRollback(status.state) ? { revision: admission.version, rollback: true } : undefined;
  const current = admission.version === status.target && versionIn(status.target) === offer.version;
  return current && letsThrough(status) && 'policy' in rule ? { revision: status.target } : undefined;
}

/** Whether the rollout is idle, and so would not notice a cluster that is behind until the next sweep. */
const mayOverlook = (record: Rollout, status: RolloutStatus, rule: Rule): boolean =>
  isUnproven(status) ||
  (rule === defaultRule && letsThrough(status) && (!!convergedOf(record) || !!status.awaiting));

export function permit(gate: Gate, offer: Offered, applicant: Applicant): Permit {
  const { kyma, running, named, channel = offer.channel, recovered, leaving } = applicant;
  const switching = channel !== offer.channel;
  const mandatory = offer.channel === mandatoryChannel;
  // During a channel switch, write nothing, or the Manifest would take the new channel too early.
  const stay = switching ? undefined : running;
  if (gate.frozen && (running !== undefined || (mandatory && isEstablished(kyma)))) return { revision: stay };
  const rule = ruleFor(gate, offer);
  if (!rule) return { revision: offer.version };

  const record = recordFor(gate, offer);
  const status = record?.status && hasBaseline(record.status) ? record.status : undefined;
  const rollout = refOfTrack(offer);
  // A module that is being removed is not in the rollout, although it may still need a fixed operator.
  const isMember = stay !== undefined && !leaving;
  const waiting = { revision: stay, need: { rollout, seen: record?.metadata.resourceVersion ?? '' } };
  const waking = { revision: stay, need: { rollout, wake: true } };
  const hasOffer = stay !== undefined && versionIn(stay) === offer.version;
  const unheard = hasOffer || gate.forbidden ? { revision: stay } : isMember ? waking : waiting;
  if (!record || !status) return unheard;

  const admitted = recovered ? undefined : byAdmission(record, offer, applicant, rule);
  if (admitted && !(admitted.rollback && switching)) return admitted;
  const { target, lastGood } = status;
  if (![target, lastGood ?? ''].map(versionIn).includes(offer.version)) return unheard;

  if (isMember) {
    // A cluster whose Manifest already names the last good revision continues to it.
    if (named && named === lastGood && named !== target) return { revision: named };
    const behind = stay !== target && !isDowngrade(stay, target);
    return behind && mayOverlook(record, status, rule) ? waking : { revision: stay };
  }
  if (running !== undefined && 'invalid' in rule) return { revision: stay };
  const free = rule === defaultRule && !mandatory && !gate.frozen && !holdOf(record) && letsThrough(status);
  const entry = free && versionIn(target) === offer.version ? target : lastGood;
  // A new mandatory module has no last good revision, and every cluster is a member of its rollout.
  if (!entry) return mandatory ? {} : waiting;
  // If even the offer is a downgrade, pass it on, so that resolution refuses the switch and says why.
  const refused = !mandatory && isDowngrade(running ?? '', offer.version);
  return { revision: isDowngrade(running ?? '', entry) && !refused ? running : entry };
}
