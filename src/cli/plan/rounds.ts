// Simulates a rollout's next round with the worker's own rules, without contacting any runtime.
import { FleetReader } from '../../activities/rollout/fleet.js';
import type { FleetSnapshot } from '../../activities/rollout/fleet-snapshot.js';
import { survey } from '../../activities/rollout/survey.js';
import type { Manifest, Pin, Release } from '../../operations/kyma/rules/types.js';
import type { Round } from '../../operations/rollout/rules/preview/forecast.js';
import { type Gate, keptWatchers, recordFor } from '../../operations/rollout/rules/gate.js';
import type { RolloutInputs } from '../../operations/rollout/rules/inputs.js';
import { type HealthCheck, type Member, membersOf } from '../../operations/rollout/rules/members.js';
import type { Offer, WatcherOffer } from '../../operations/rollout/rules/offers.js';
import { type Track, watcherTrack } from '../../operations/rollout/rules/types.js';
import type { WatcherRelease } from '../../operations/watcher/rules/release.js';
import { PawlError } from '../../lib/errors.js';
import type { PlanDependencies } from './dependencies.js';

/** Assumes that each runtime is as the control plane last reported. Use it for one track at a time. */
export class ReportedFleet extends FleetReader {
  private example?: Manifest;

  constructor(
    private readonly planDeps: PlanDependencies,
    many = false,
  ) {
    super(planDeps.deps, many);
  }

  override async read(offer: Offer | WatcherOffer): Promise<FleetSnapshot> {
    const snapshot = await super.read(offer);
    this.example = snapshot.manifests[0] ?? this.example;
    return snapshot;
  }

  override async pinOf(release: Release): Promise<Pin> {
    const sources = await this.planDeps.sourcesLike(this.example);
    return new FleetReader({ ...this.planDeps.deps, sources }).pinOf(release);
  }

  /** Reports no flaw. A round asks this only about a release that no cluster has applied. */
  override flawOf(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  override checkHealth(_track: Track, members: Member[]): Promise<Map<string, HealthCheck>> {
    const healthCheckOf = ({ state }: Member): HealthCheck =>
      state === 'Ready' ? {} : { unready: { message: 'it is not Ready' } };
    return Promise.resolve(new Map(members.map((member) => [member.cluster, healthCheckOf(member)])));
  }
}

/** Reads the offered watcher release from its record, because the CLI may not have Pawl's flags. */
export function watcherIn(gate: Gate): WatcherRelease | undefined {
  const status = recordFor(gate, watcherTrack)?.status;
  return keptWatchers(status).find(({ version }) => version === status?.target);
}

/** Throws unless the policies and records can be read, because a preview would otherwise be a guess. */
export function assertReadable(
  { deps: { settings } }: PlanDependencies,
  gate: Gate,
  namespaces: string[],
): void {
  if (gate.forbidden) throw new PawlError('Forbidden', `you may not read ${gate.forbidden}`);
  if (!gate.recorded) throw new PawlError('Rejected', 'Rollouts are not served, or you may not read them');
  const outside = namespaces.find((namespace) => namespace !== (settings.scope ?? namespace));
  if (!outside) return;
  const message = `Pawl does not watch ${outside}, unless it has --is-kyma-managed=false: then give that after "--"`;
  throw new PawlError('Rejected', message);
}

export async function nextRound(
  { deps }: PlanDependencies,
  rollout: RolloutInputs,
  fleet: FleetReader,
): Promise<Round> {
  const now = new Date();
  const { kymas = [], manifests = [] } = rollout.offer ? await fleet.read(rollout.offer) : {};
  const found = await survey(deps, rollout, fleet, { now, snapshot: { kymas, manifests } });
  return { ...found, now, members: membersOf(rollout.track, kymas, manifests, found.status) };
}
