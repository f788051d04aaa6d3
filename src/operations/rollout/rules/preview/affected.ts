// Which clusters a proposed release would reach, and in which waves, judged from the control plane alone.
import { assignModules } from '../../../kyma/rules/assign.js';
import { describePin, modulePinOf } from '../../../kyma/rules/module-pins.js';
import { labels } from '../../../kyma/rules/names.js';
import { versionIn } from '../../../kyma/rules/revision.js';
import type { Kyma, KymaSpec, Manifest } from '../../../kyma/rules/types.js';
import { isDeleting } from '../../../../lib/kube/objects.js';
import { workflowIdOf } from '../../../../engine/operation.js';
import { delayOf } from '../delay.js';
import { follow } from '../follow.js';
import { type Gate, governingStatus, mayDowngrade, recordFor, ruleFor } from '../gate.js';
import { inputsFor, newsIn, predecessorOf, type Supply } from '../inputs.js';
import { type Member, membersOf } from '../members.js';
import { releaseAt } from '../offers.js';
import { defaultRule } from '../policy.js';
import { standingOf, type Surroundings } from '../standing.js';
import { isRollback } from '../states.js';
import { mandatoryChannel, type RolloutStatus } from '../types.js';
import { splitIntoWaves } from '../waves.js';
import { describeGovernance, governanceOf } from './governance.js';
import { moveOf } from './move.js';
import type { ProposedOffer as Offer } from './proposal.js';
import type { Affected } from './types.js';

export const clusterNameOf = ({ metadata: { name, namespace = '' } }: Kyma): string =>
  workflowIdOf({ kind: 'kyma', namespace, name });

/** Makes a Kyma ignore maintenance windows, which affect only when it changes and not how. */
export const asIfInWindow = (kyma: Kyma): Kyma => ({
  ...kyma,
  spec: { ...kyma.spec, skipMaintenanceWindows: true },
});

/** Approximates the runtime's spec for one module from the Kyma's status, without reading the runtime. */
function runtimeSpecOf({ spec, status }: Kyma, module: string): KymaSpec {
  const reported = status?.modules?.map(({ name, channel, state }) => ({
    name,
    channel,
    managed: state !== 'Unmanaged',
  }));
  const modules = (reported ?? spec.modules)?.filter(({ name }) => name === module);
  return { channel: status?.activeChannel ?? spec.channel, modules };
}

function changeAt(kyma: Kyma, own: Manifest[], offer: Offer, around: Surroundings): Affected | undefined {
  const { module, channel } = offer;
  if (isDeleting(kyma) || own.some(isDeleting)) return undefined;
  const context = { ...around, kyma: asIfInWindow(kyma), gate: undefined };
  const runtimeSpec = runtimeSpecOf(kyma, module);
  const channels = runtimeSpec.modules?.map((entry) => entry.channel || runtimeSpec.channel);
  if (channel !== mandatoryChannel && !channels?.includes(channel)) return undefined;
  const { plan, manifest } =
    assignModules(runtimeSpec, own, context).find(
      ({ plan }) => plan.name === module && !plan.entry === (channel === mandatoryChannel),
    ) ?? {};
  if (!plan || !(plan.write ?? plan.problem ?? plan.delete)) return undefined;
  const pin = plan.pinned && modulePinOf(kyma, module);
  const obstacle = pin
    ? { reason: 'Pinned', message: describePin(pin) }
    : plan.problem && { reason: plan.problem.errorClass, message: plan.problem.message };
  return { cluster: clusterNameOf(kyma), module, channel, ...moveOf(plan, manifest), obstacle };
}

function obstacleFor(member: Member, offer: Offer, around: Surroundings): Affected['obstacle'] {
  const found = releaseAt(offer, offer.version, around.catalog);
  const release = 'release' in found ? found.release : undefined;
  const downgrades = !!around.gate && mayDowngrade(offer, ruleFor(around.gate, offer) ?? defaultRule);
  const goal = { ...offer, release, mayDowngrade: downgrades, rejected: [], deadlineMs: Infinity, epoch: 0 };
  const standing = standingOf(member, goal, around);
  return standing.is === 'Deferred' ? { reason: standing.reason, message: standing.message } : undefined;
}

/** Returns the record as it would be after the rollout saw the offer. */
function recordAfter(offer: Offer, gate: Gate, members: Member[], now: Date): RolloutStatus {
  const rollout = inputsFor(offer, { gate, catalog: { metas: [], templates: [] } });
  const stored = rollout.record?.status;
  const known = stored && versionIn(stored.target) === offer.version ? stored.target : offer.version;
  return follow(stored, members, newsIn(rollout, offer.revision ?? known, now));
}

/** `manifests` are the module's, of every channel, and `around` has the proposed catalog. */
export function affectedBy(
  offer: Offer,
  kymas: Kyma[],
  manifests: Manifest[],
  around: Surroundings & { gate: Gate },
): Affected[] {
  const { gate, now } = around;
  const present = membersOf(offer, kymas, manifests, recordFor(gate, offer)?.status);
  const next = recordAfter(offer, gate, present, now);
  const rule = offer.withdrawn ? undefined : ruleFor(gate, offer, governingStatus(gate, offer, next));
  const waves = rule && rule !== defaultRule && 'policy' in rule ? rule.policy.waves : undefined;
  const members = membersOf(offer, kymas, manifests, next);
  const groups = waves ? splitIntoWaves(members, waves) : [members];

  const owned = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const key = `${manifest.metadata.namespace}/${manifest.metadata.labels?.[labels.kymaName]}`;
    owned.set(key, [...(owned.get(key) ?? []), manifest]);
  }
  const at = (kyma: Kyma): Affected | undefined =>
    changeAt(kyma, owned.get(`${kyma.metadata.namespace}/${kyma.metadata.name}`) ?? [], offer, around);

  const inWaves = groups.flatMap((group, index) =>
    group.flatMap((member) => {
      const change = at(member.kyma);
      // An edit that leaves the content as it is ships nothing.
      if (!change || (change.action === 'update' && member.running === offer.revision)) return [];
      const gated = !!waves && !!change.to;
      const wave = gated ? waves[index]?.name : undefined;
      const outside = gated && !wave ? { reason: 'NoWave', message: 'no wave includes it' } : undefined;
      return { ...change, wave, obstacle: change.obstacle ?? obstacleFor(member, offer, around) ?? outside };
    }),
  );
  const known = new Set(members.map(({ kyma }) => kyma));
  return [...inWaves, ...kymas.flatMap((kyma) => (known.has(kyma) ? [] : (at(kyma) ?? [])))];
}

function editNotice({ module, channel, version, revision, unread }: Offer, changes: boolean): string {
  const edit = `The edit of ${module}/${channel} ${version}`;
  if (unread)
    return `${edit} would wait until its tag can be read, and may change more than this shows: ${unread}`;
  return changes
    ? `${edit} changes what runtimes get, or its tag was pushed again, so it is revision ${revision}.`
    : `${edit} changes nothing that runtimes get, so no rollout would begin.`;
}

function rolloutNotice(offer: Offer, gate: Gate, next: RolloutStatus): string {
  const name = `${offer.module}/${offer.channel}`;
  const governance = governanceOf(gate, offer, governingStatus(gate, offer, next));
  if (governance.invalid) return `${name} would not move: ${governance.invalid}`;
  if (versionIn(next.target) !== offer.version) {
    const back = `Putting ${offer.version} back downgrades nobody`;
    const advice = isRollback(next.state) ? '' : ` To take its clusters back: pawl rollout rollback ${name}`;
    return `${back}, and the rollout of ${name} ${next.target} would be ${next.state}.${advice}`;
  }
  const { rejected = [], target, state } = recordFor(gate, offer)?.status ?? {};
  if (rejected.includes(next.target) || (next.state === 'Aborted' && target !== next.target)) {
    const why = rejected.includes(next.target) ? 'has been rejected' : 'was stopped in another channel';
    return `${next.target} of ${name} ${why}, and would wait for "pawl rollout resume".`;
  }
  if (target === next.target) return `The rollout of ${name} ${target} has begun, and is ${state}.`;
  return governance.policy
    ? `Under ${describeGovernance(governance)}, ${name} would go to ${next.target} in waves.`
    : `No RolloutPolicy covers ${name}, so ${next.target} would go to a few clusters and then to all, unless most fail.`;
}

/** Says what the policy would make the release wait for at first. `supply` has the proposed catalog. */
export function delayNotice(offer: Offer, supply: Supply, now: Date): string | undefined {
  const { gate } = supply;
  const next = recordAfter(offer, gate, [], now);
  const rule = ruleFor(gate, offer, governingStatus(gate, offer, next));
  if (offer.withdrawn || next.state !== 'Progressing' || !rule || 'invalid' in rule) return undefined;
  const delay = delayOf(rule.policy, now, predecessorOf(inputsFor(offer, supply), rule));
  return delay && `${offer.module}/${offer.channel} would wait for ${delay.what}.`;
}

/** Describes in words what would happen to the release as a whole. */
export function noticeFor(offer: Offer, gate: Gate): string {
  const name = `${offer.module}/${offer.channel}`;
  if (offer.withdrawn) return `${name} would leave the catalog.`;
  if (!ruleFor(gate, offer))
    return `No rollout of ${name} is recorded, or you may not read it. Without one, ${offer.version} would go to its clusters at once.`;
  const next = recordAfter(offer, gate, [], new Date());
  if (!offer.edited || !offer.revision) return rolloutNotice(offer, gate, next);
  const begins = next.target !== recordFor(gate, offer)?.status?.target;
  return [editNotice(offer, begins), ...(begins ? [rolloutNotice(offer, gate, next)] : [])].join(' ');
}
