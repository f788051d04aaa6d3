// Works out, without writing, what the next round of a rollout would do. The sweep asks only whether it is anything.
import type { Release } from '../../domain/kyma/resolve.js';
import type { Failure } from '../../domain/operation.js';
import { advance } from '../../domain/rollout/advance.js';
import type { Brief } from '../../domain/rollout/inputs.js';
import { invalidRelease, isApplied, type Member, membersOf } from '../../domain/rollout/members.js';
import { type Offer, releaseAt, slimRelease } from '../../domain/rollout/offers.js';
import { follow, isUnderWay, resumed, ungoverned, withoutSoak } from '../../domain/rollout/record.js';
import { firstLooks, type Outcome, type Situation } from '../../domain/rollout/round.js';
import type { RolloutStatus } from '../../domain/rollout/types.js';
import type { KymaDeps } from '../kyma/deps.js';
import type { Fleet } from './fleet.js';
import type { Roster } from './roster.js';

export interface Survey extends Partial<Outcome> {
  problem?: Failure;
  /** Clusters whose Manifest says Ready while their workload is not. */
  relapsed?: Member[];
}

/** Advances, and looks at runtimes for as long as the outcome depends on more of them. */
async function withLooks(status: RolloutStatus, given: Situation, fleet: Fleet): Promise<Survey> {
  let situation = given;
  let outcome = advance(status, situation);
  // Nothing that a runtime says would change these.
  if (status.state === 'Halted' || status.state === 'Aborted') return outcome;
  let wanted = firstLooks(given.members, outcome, Math.random());
  while (wanted.length > 0) {
    const looks = await fleet.lookAt([...new Map(wanted.map((each) => [each.cluster, each])).values()]);
    const members = situation.members.map((each) => ({
      ...each,
      look: looks.get(each.cluster) ?? each.look,
    }));
    situation = { ...situation, members };
    outcome = advance(status, situation);
    wanted = outcome.unverified ?? [];
  }
  const relapsed = situation.members.filter(
    ({ look, manifest }) =>
      look && 'state' in look && look.state !== 'Ready' && manifest.status?.state === 'Ready',
  );
  return { ...outcome, relapsed };
}

function keepingReleases(status: RolloutStatus, offer: Offer, { catalog }: Brief): RolloutStatus {
  const versions = new Set([status.previous, status.lastGood, status.target]);
  const releases = [...versions].flatMap((version) => {
    const found = version ? releaseAt(offer, version, catalog, status) : undefined;
    return found && 'release' in found ? slimRelease(found.release) : [];
  });
  return { ...status, releases };
}

const blocked = (status: RolloutStatus, { errorClass, message }: Failure): Survey => ({
  status: { ...withoutSoak(status), message },
  problem: { errorClass, message },
});

/** Without a `roster`, the clusters are listed afresh. */
export async function survey(
  deps: KymaDeps,
  brief: Brief,
  fleet: Fleet,
  { retried, roster }: { retried?: boolean; roster?: Roster } = {},
): Promise<Survey> {
  const { track, catalog, offer, rule, record, frozen } = brief;
  const stored = record?.status;
  if (!rule) return { status: stored && ungoverned(stored) };
  if (!offer)
    return {
      status: stored && {
        ...withoutSoak(stored),
        dueAt: undefined,
        message: 'the catalog no longer has this channel',
      },
    };

  const { kymas, manifests } = roster ?? (await fleet.read(offer));
  const now = new Date();
  const founders = stored?.lastGood ? [] : membersOf(track, kymas, manifests);
  const followed = follow(stored, offer.version, founders, now.toISOString());
  const again = retried && followed.state === 'Halted';
  // A retry may end a hold, during which no round ran.
  const carried = retried ? withoutSoak(followed) : followed;
  const status = keepingReleases(again ? resumed(carried, now.toISOString()) : carried, offer, brief);
  if ('invalid' in rule) {
    const problem = { errorClass: 'InvalidPolicy', message: rule.invalid } as const;
    // Why it stopped matters more, and is not written again.
    const stopped = status.state === 'Halted' || status.state === 'Aborted';
    return stopped ? { status, problem } : blocked(status, problem);
  }
  const target = releaseAt(offer, status.target, catalog, status);
  if ('problem' in target && status.state === 'Progressing' && status.target !== status.lastGood)
    return blocked(status, target.problem);

  const release = (version: string): Release | undefined => {
    const found = status.releases.find((kept) => kept.version === version);
    const other = found ? { release: found } : releaseAt(offer, version, catalog);
    return 'release' in other ? other.release : undefined;
  };
  const members = membersOf(track, kymas, manifests, status);
  const situation = {
    track,
    catalog,
    frozen,
    now,
    members,
    release,
    policy: rule.policy,
    settings: deps.settings,
  };
  let outcome = await withLooks(status, situation, fleet);
  const promoted = outcome.status?.lastGood === status.target && stored?.lastGood !== status.target;
  // No cluster has proved this version, so it is read before new clusters are given it.
  if (promoted && 'release' in target && !members.some((member) => isApplied(member, status.target))) {
    const flaw = await fleet.flawOf(target.release);
    const message = `${status.target} is invalid: ${flaw}`;
    // A record begins with a last good version, so there is none yet to halt.
    if (flaw && !stored?.lastGood) return { problem: { errorClass: invalidRelease, message } };
    if (flaw) outcome = { status: { ...status, state: 'Halted', message } };
  }
  const { state, message = '' } = outcome.status ?? {};
  return state === 'Halted' ? { ...outcome, problem: { errorClass: 'RolloutHalted', message } } : outcome;
}

export const isOpen = ({ state }: RolloutStatus): boolean => isUnderWay(state) || state === 'RollingBack';
