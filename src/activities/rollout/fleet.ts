// What a rollout reads of its clusters: their Kymas and Manifests, and now and then their workloads.
import { moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { isInvalidRelease } from '../../operations/kyma/rules/module-status.js';
import type { Pin, Release } from '../../operations/kyma/rules/types.js';
import { deliveryOf, forgottenVersion } from '../../operations/kyma/rules/runtime-record.js';
import type { HealthCheck, Member } from '../../operations/rollout/rules/members.js';
import type { Offer, WatcherOffer } from '../../operations/rollout/rules/offers.js';
import { isWatcher, type Track } from '../../operations/rollout/rules/types.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf, messageOf } from '../../lib/errors.js';
import { describeRelease } from '../kyma/content.js';
import { errorOfResource } from '../kyma/default-resource.js';
import type { KymaDeps } from '../kyma/deps.js';
import { readinessOf } from '../kyma/readiness.js';
import { refOf } from '../kyma/report.js';
import { whyWatcherUnready } from '../watcher/health.js';
import { keyOfQuery, type Query } from './fleet-watches.js';
import { allManifests, kymasIn, manifestsOf, type FleetSnapshot } from './fleet-snapshot.js';

const checksAtOnce = 32;

/** Serves one round, or one batch of the sweep. It makes each list, and takes each look, only once. */
export class FleetReader {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly healthChecks = new Map<string, HealthCheck>();

  /** `many`: it will be asked about many tracks, for which one list of all Manifests is cheaper. */
  constructor(
    private readonly deps: KymaDeps,
    private readonly many = false,
  ) {}

  async read(offer: Offer | WatcherOffer): Promise<FleetSnapshot> {
    const { scope } = this.deps.settings;
    const query = manifestsOf(offer, scope);
    const [kymas, listed] = await Promise.all([
      this.list(kymasIn(scope)),
      query ? this.list(this.many ? allManifests(scope) : query) : [],
    ]);
    const manifests = listed.filter(
      (each) =>
        moduleNameOf(each) === offer.module &&
        [undefined, each.metadata.namespace].includes(query?.options.namespace),
    );
    return { kymas, manifests };
  }

  /** What the release's tag stands for now. */
  async pinOf(release: Release): Promise<Pin> {
    const { source, config, localizedImages } = await describeRelease(this.deps.sources, release, true);
    return { source, config, localizedImages };
  }

  /** Why no cluster could take a release, if its own content says so. A read that fails is thrown. */
  async flawOf(release: Release): Promise<string | undefined> {
    const { sources } = this.deps;
    try {
      const { source } = release.pin ?? (await this.pinOf(release));
      return (await sources.load(source)).length === 0 ? 'it has no objects' : undefined;
    } catch (error) {
      if (isInvalidRelease(classOf(error))) return messageOf(error);
      throw error;
    }
  }

  private list<T extends KubeObject>(query: Query<T>): Promise<T[]> {
    const { kind, options, keep } = query;
    const key = keyOfQuery(query);
    const list = this.lists.get(key) ?? this.deps.controlPlane.list<T>(kind, { ...options, keep });
    this.lists.set(key, list);
    return list as Promise<T[]>;
  }

  /** A Manifest's state can be as old as the last sweep, and does not say whether an error is the network's. */
  async checkHealth(track: Track, members: Member[]): Promise<Map<string, HealthCheck>> {
    const healthChecks = await mapLimited(members, checksAtOnce, async (member) => {
      const { uid, resourceVersion } = (member.manifest ?? member.kyma).metadata;
      // A look that is older than the Manifest may have seen the version before.
      const key = `${track.module}/${uid}/${resourceVersion}`;
      const healthCheck =
        this.healthChecks.get(key) ??
        (await this.healthCheck(track, member).catch((error: unknown) => ({
          unreachable: messageOf(error),
        })));
      this.healthChecks.set(key, healthCheck);
      return [member.cluster, healthCheck] as const;
    });
    return new Map(healthChecks);
  }

  private async healthCheck(track: Track, { kyma, manifest }: Member): Promise<HealthCheck> {
    const { runtimes, settings } = this.deps;
    const { client: runtime, record } = await runtimes.require(refOf(kyma));
    if (isWatcher(track)) return { unready: await whyWatcherUnready(runtime, settings.syncNamespace) };
    const forgotten = forgottenVersion(deliveryOf(record, track.module), manifest);
    if (!manifest) return { forgotten };
    const [{ unready }, resourceError] = await Promise.all([
      readinessOf(runtime, manifest, settings.failAfterMs),
      errorOfResource(runtime, manifest).catch(unlessUnreachable(undefined)),
    ]);
    return { unready, resourceError, forgotten };
  }
}
