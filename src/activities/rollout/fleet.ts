// What a rollout reads of its clusters: their Kymas and Manifests, and now and then their workloads.
import { hasFailed } from '../../domain/health/workload.js';
import { moduleNameOf } from '../../domain/kyma/manifest.js';
import { isInvalidRelease } from '../../domain/kyma/module-status.js';
import type { Release } from '../../domain/kyma/resolve.js';
import { deliveryOf, forgottenVersion } from '../../domain/kyma/runtime-record.js';
import type { Look, Member } from '../../domain/rollout/members.js';
import type { Offer } from '../../domain/rollout/offers.js';
import type { KubeObject } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { classOf, messageOf } from '../../support/errors.js';
import type { KymaDeps } from '../kyma/deps.js';
import { readinessOf } from '../kyma/readiness.js';
import { refOf } from '../kyma/report.js';
import { keyOfQuery, type Query } from './mirror.js';
import { kymasIn, manifestsOf, type Roster } from './roster.js';

const looksAtOnce = 32;

/** Serves one round, or one batch of the sweep. It makes each list, and takes each look, only once. */
export class Fleet {
  private readonly lists = new Map<string, Promise<KubeObject[]>>();
  private readonly looks = new Map<string, Look>();

  constructor(private readonly deps: KymaDeps) {}

  async read(offer: Offer): Promise<Roster> {
    const { scope } = this.deps.settings;
    const [kymas, manifests] = await Promise.all([
      this.list(kymasIn(scope)),
      this.list(manifestsOf(offer, scope)),
    ]);
    return { kymas, manifests };
  }

  /** Why no cluster could take a release, if its own content says so. A read that fails is thrown. */
  async flawOf({ legacy, template, componentName, version }: Release): Promise<string | undefined> {
    const { sources } = this.deps;
    try {
      const { source } = legacy
        ? sources.describeLegacy(template)
        : await sources.describe(componentName, version, { fresh: true });
      return (await sources.load(source)).length === 0 ? 'it has no objects' : undefined;
    } catch (error) {
      if (isInvalidRelease(classOf(error))) return messageOf(error);
      throw error;
    }
  }

  private list<T extends KubeObject>(query: Query<T>): Promise<T[]> {
    const { kind, options, keep } = query;
    const key = keyOfQuery(query);
    const list =
      this.lists.get(key) ?? this.deps.controlPlane.list<T>(kind, options).then((all) => all.map(keep));
    this.lists.set(key, list);
    return list as Promise<T[]>;
  }

  /** A Manifest's state can be as old as the last sweep, and does not say whether an error is the network's. */
  async lookAt(members: Member[]): Promise<Map<string, Look>> {
    const looks = await mapLimited(members, looksAtOnce, async (member) => {
      const { uid, resourceVersion } = member.manifest.metadata;
      // A look that is older than the Manifest may have seen the version before.
      const key = `${uid}/${resourceVersion}`;
      const look =
        this.looks.get(key) ??
        (await this.look(member).catch((error: unknown) => ({ unreachable: messageOf(error) })));
      this.looks.set(key, look);
      return [member.cluster, look] as const;
    });
    return new Map(looks);
  }

  private async look({ kyma, manifest }: Member): Promise<Look> {
    const { client: runtime, record } = await this.deps.runtimes.require(refOf(kyma));
    const forgotten = forgottenVersion(deliveryOf(record, moduleNameOf(manifest)), manifest);
    const { failAfterMs } = this.deps.settings;
    const { unready } = await readinessOf(runtime, manifest, failAfterMs);
    const state = unready ? (hasFailed(unready, failAfterMs) ? 'Error' : 'Processing') : 'Ready';
    return { state, workload: unready?.message, forgotten };
  }
}
