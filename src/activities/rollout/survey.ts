// Works out, without writing, what the next round of a rollout would do. The sweep asks only whether it is anything.
import type { Release } from '../../operations/kyma/rules/types.js';
import { revisionOf } from '../../operations/kyma/rules/revision.js';
import type { Failure } from '../../engine/operation.js';
import { advance } from '../../operations/rollout/rules/advance.js';
import {
  rolledBackByPolicy,
  willRollBack,
  withRefusal,
} from '../../operations/rollout/rules/auto-rollback.js';
import { measurementKey } from '../../operations/rollout/rules/checks/review.js';
import { follow } from '../../operations/rollout/rules/follow.js';
import { governingStatus, mayDowngrade, ruleFor } from '../../operations/rollout/rules/gate.js';
import { type RolloutInputs, newsIn, predecessorOf } from '../../operations/rollout/rules/inputs.js';
import { isApplied, type Member, membersOf } from '../../operations/rollout/rules/members.js';
import { isSpread, releaseAt } from '../../operations/rollout/rules/offers.js';
import { defaultRule } from '../../operations/rollout/rules/policy.js';
import { whenIdle, resumed, unoffered, withoutSoak } from '../../operations/rollout/rules/record.js';
import { releasesFor } from '../../operations/rollout/rules/releases.js';
import { firstChecks, type Outcome, type Situation } from '../../operations/rollout/rules/round.js';
import { invalidRelease } from '../../operations/rollout/rules/standing.js';
import { isRollback, isStopped } from '../../operations/rollout/rules/states.js';
import type { RolloutStatus } from '../../operations/rollout/rules/types.js';
import type { KymaDeps } from '../kyma/deps.js';
import type { Measure } from './checks.js';
import type { FleetReader } from './fleet.js';
import { offeringOf } from './releases.js';
import { type FleetSnapshot, servedByPawl } from './fleet-snapshot.js';

export interface Survey extends Partial<Outcome> {
  problem?: Failure;
  /** Shown in place of the record's message. */
  waitingFor?: string;
  /** Clusters that say Ready while a workload is not. */
  relapsed?: Member[];
}

interface SurveyOptions {
  retried?: boolean;
  /** Without it, the clusters are listed afresh. */
  snapshot?: FleetSnapshot;
  now?: Date;
  /** Without it no check is called, and a wave waits for those that are due. */
  measure?: Measure;
}

/** Advances, and looks at runtimes and checks for as long as the outcome depends on more of them. */
async function withHealthChecks(
  status: RolloutStatus,
  given: Situation,
  fleet: FleetReader,
  measure?: Measure,
): Promise<Outcome & Survey> {
  let situation = given;
  let outcome = advance(status, situation);
  // Nothing that a runtime says would change these.
  if (isStopped(status.state)) return outcome;
  let wanted = firstChecks(given.members, outcome, Math.random());
  while (wanted.length > 0 || (measure && outcome.dueChecks?.length)) {
    // A check is called only once the runtimes have confirmed that its wave is Ready.
    const due = measure && wanted.length === 0 ? (outcome.dueChecks ?? []) : [];
    const measured = await Promise.all(
      due.map(async (each) => [measurementKey(each.subject.wave, each.check), await measure!(each)] as const),
    );
    const healthChecks = await fleet.checkHealth(given.track, [
      ...new Map(wanted.map((each) => [each.cluster, each])).values(),
    ]);
    const members = situation.members.map((each) => ({
      ...each,
      healthCheck: healthChecks.get(each.cluster) ?? each.healthCheck,
    }));
    situation = {
      ...situation,
      members,
      measurements: new Map([...(situation.measurements ?? []), ...measured]),
    };
    outcome = advance(status, situation);
    wanted = outcome.unverified ?? [];
  }
  return {
    ...outcome,
    relapsed: situation.members.filter(({ healthCheck, state }) => healthCheck?.unready && state === 'Ready'),
  };
}

const blocked = (status: RolloutStatus, { errorClass, message }: Failure): Survey => ({
  status: { ...withoutSoak(status), message },
  problem: { errorClass, message },
});

/** No cluster has proved the revision, so it is read before new clusters are given it. */
async function unlessFlawed(
  outcome: Survey,
  before: RolloutStatus,
  { record }: RolloutInputs,
  fleet: FleetReader,
): Promise<Survey> {
  const target = before.releases.find((release) => revisionOf(release) === before.target);
  const flaw = target && 'template' in target && (await fleet.flawOf(target));
  if (!flaw) return outcome;
  const message = `${before.target} is invalid: ${flaw}`;
  // A record begins with a last good version, so there is none yet to halt.
  if (!record?.status?.lastGood) return { problem: { errorClass: invalidRelease, message } };
  return { status: { ...before, state: 'Halted', message } };
}

export async function survey(
  deps: Pick<KymaDeps, 'settings' | 'leaseHolder'>,
  rollout: RolloutInputs,
  fleet: FleetReader,
  { retried, snapshot, now = new Date(), measure }: SurveyOptions = {},
): Promise<Survey> {
  const { settings } = deps;
  const { track, catalog, offer, record, gate } = rollout;
  const stored = record?.status;
  if (!rollout.rule) return {};
  if (!offer) return { status: stored && unoffered(stored, track, now.toISOString()) };

  const { kymas, manifests } = await servedByPawl(deps, snapshot ?? (await fleet.read(offer)));
  const before = membersOf(track, kymas, manifests, stored);
  const { revision, known, unread } = await offeringOf(rollout, offer, before, fleet, retried);
  const followed = follow(stored, before, newsIn(rollout, revision, now));
  const again =
    retried &&
    stored?.state === 'Halted' &&
    followed.state === 'Halted' &&
    followed.startedAt === stored.startedAt;
  const rule = ruleFor(gate, track, governingStatus(gate, track, followed)) ?? defaultRule;
  const status: RolloutStatus = {
    ...(again ? resumed(followed, now.toISOString()) : rolledBackByPolicy(followed, rule, now)),
    releases: releasesFor(followed, known),
    policy: 'policy' in rule ? rule.stored : followed.policy,
  };
  if ('invalid' in rule && !isRollback(status.state)) {
    const problem = { errorClass: 'InvalidPolicy', message: rule.invalid } as const;
    // Why it stopped matters more, and is not written again.
    return isStopped(status.state) ? { status, problem } : blocked(status, problem);
  }

  const kept = known.filter((release) => 'template' in release);
  const find = (wanted: string): ReturnType<typeof releaseAt> | undefined =>
    'source' in offer ? releaseAt(offer, wanted, catalog, kept) : undefined;
  const target = find(status.target);
  if (target && 'problem' in target && status.state === 'Progressing' && status.target !== status.lastGood)
    return blocked(status, target.problem);

  const members = membersOf(track, kymas, manifests, status);
  const releases = new Map<string, Release | undefined>();
  const situation: Situation = {
    ...{ track, catalog, now, members, settings, frozen: gate.frozen },
    policy: 'policy' in rule ? rule.policy : defaultRule.policy,
    mayDowngrade: mayDowngrade(track, rule),
    predecessor: predecessorOf(rollout, rule),
    spreadMs: rule === defaultRule && isSpread(offer, status) ? settings.spreadMs : 0,
    release(wanted) {
      const found = releases.has(wanted) ? undefined : find(wanted);
      if (found) releases.set(wanted, 'release' in found ? found.release : undefined);
      return releases.get(wanted);
    },
  };
  const advanced = await withHealthChecks(status, situation, fleet, measure);
  let outcome: Survey = rule === defaultRule ? { ...advanced, status: whenIdle(status, advanced) } : advanced;
  const promoted = outcome.status?.lastGood === status.target && stored?.lastGood !== status.target;
  if (promoted && rule !== defaultRule && !members.some((member) => isApplied(member, status.target)))
    outcome = await unlessFlawed(outcome, status, rollout, fleet);
  if (outcome.status?.state === 'Halted') {
    // The next round orders the rollback, so that the halt is recorded and reported like any other.
    if (willRollBack(outcome.status, rule)) return { ...outcome, busy: true };
    const halted = withRefusal(outcome.status, rule);
    return { ...outcome, status: halted, problem: { errorClass: 'RolloutHalted', message: halted.message } };
  }
  return unread
    ? { ...outcome, busy: true, waitingFor: `the edited template's release to be read: ${unread}` }
    : outcome;
}
