// Which clusters a proposed release would reach, and in which waves, judged from the control plane alone.
import { assignModules } from '../kyma/assign.js';
import { labels } from '../kyma/names.js';
import type { Kyma, KymaSpec, Manifest } from '../kyma/types.js';
import { isDeleting } from '../objects.js';
import { workflowIdOf } from '../operation.js';
import { type Gate, recordFor, ruleFor } from '../rollout/gate.js';
import { type Member, membersOf, standingOf, type Surroundings } from '../rollout/members.js';
import { releaseAt } from '../rollout/offers.js';
import { follow } from '../rollout/record.js';
import { isRollback, mandatoryChannel } from '../rollout/types.js';
import { splitIntoWaves } from '../rollout/waves.js';
import { moveOf } from './move.js';
import type { Proposal } from './proposal.js';
import type { Affected } from './types.js';

type Offer = Proposal['offers'][number];

export const clusterNameOf = ({ metadata: { name, namespace = '' } }: Kyma): string =>
  workflowIdOf({ kind: 'kyma', namespace, name });

/** A window decides when a cluster changes, and not how. */
export const asIfInWindow = (kyma: Kyma): Kyma => ({
  ...kyma,
  spec: { ...kyma.spec, skipMaintenanceWindows: true },
});

/** The spec in force is the runtime's, of which the status is the control plane's only record. */
function wishesOf({ spec, status }: Kyma, module: string): KymaSpec {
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
  const wishes = wishesOf(kyma, module);
  const wished = wishes.modules?.map((wish) => wish.channel || wishes.channel);
  if (channel !== mandatoryChannel && !wished?.includes(channel)) return undefined;
  const { plan, manifest } =
    assignModules(wishes, own, context).find(
      ({ plan }) => plan.name === module && !plan.entry === (channel === mandatoryChannel),
    ) ?? {};
  if (!plan || !(plan.write ?? plan.problem ?? plan.delete)) return undefined;
  const obstacle = plan.problem && { reason: plan.problem.errorClass, message: plan.problem.message };
  return { cluster: clusterNameOf(kyma), module, channel, ...moveOf(plan, manifest), obstacle };
}

function obstacleFor(member: Member, offer: Offer, around: Surroundings): Affected['obstacle'] {
  const found = releaseAt(offer, offer.version, around.catalog);
  const release = 'release' in found ? found.release : undefined;
  const goal = { ...offer, release, deadlineMs: Infinity, epoch: 0 };
  const standing = standingOf(member, goal, around);
  return standing.is === 'Deferred' ? { reason: standing.reason, message: standing.message } : undefined;
}

/** `manifests` are the module's, of every channel, and `around` has the proposed catalog. */
export function affectedBy(
  offer: Offer,
  kymas: Kyma[],
  manifests: Manifest[],
  around: Surroundings & { gate: Gate },
): Affected[] {
  const { gate, now } = around;
  const rule = offer.withdrawn ? undefined : ruleFor(gate, offer);
  const waves = rule && 'policy' in rule ? rule.policy.waves : undefined;
  const stored = recordFor(gate, offer)?.status;
  const members = membersOf(offer, kymas, manifests, follow(stored, offer.version, [], now.toISOString()));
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
      if (!change) return [];
      // Only a change of version waits for a wave.
      const gated = !!waves && !!change.to && change.to !== change.from;
      const wave = gated ? waves[index]?.name : undefined;
      const outside = gated && !wave ? { reason: 'NoWave', message: 'no wave includes it' } : undefined;
      return { ...change, wave, obstacle: change.obstacle ?? obstacleFor(member, offer, around) ?? outside };
    }),
  );
  const known = new Set(members.map(({ kyma }) => kyma));
  return [...inWaves, ...kymas.flatMap((kyma) => (known.has(kyma) ? [] : (at(kyma) ?? [])))];
}

/** What would become of the release as a whole. */
export function noticeFor(offer: Offer, gate: Gate): string {
  const name = `${offer.module}/${offer.channel}`;
  if (offer.withdrawn) return `${name} would leave the catalog.`;
  const rule = ruleFor(gate, offer);
  if (!rule) return `No RolloutPolicy covers ${name}, so ${offer.version} would go to its clusters at once.`;
  if ('invalid' in rule) return `${name} would not move: ${rule.invalid}`;
  const stored = recordFor(gate, offer)?.status;
  const next = follow(stored, offer.version, [], '');
  if (next.target !== offer.version) {
    const back = `Putting ${offer.version} back downgrades nobody`;
    const advice = isRollback(next.state) ? '' : ` To take its clusters back: pawl rollout rollback ${name}`;
    return `${back}, and the rollout of ${name} ${next.target} would be ${next.state}.${advice}`;
  }
  const { rejected = [], target, state } = stored ?? {};
  if (rejected.includes(offer.version))
    return `${offer.version} of ${name} has been rejected, and would wait for "pawl rollout resume".`;
  if (target === offer.version) return `The rollout of ${name} ${target} has begun, and is ${state}.`;
  return `Under RolloutPolicy ${rule.name}, ${name} would go to ${offer.version} in waves.`;
}
