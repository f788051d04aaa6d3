// What a rollout reads of its clusters: their Kymas and Manifests, and now and then their workloads.
import { isMeta } from '../../domain/kyma/catalog.js';
import { recordOf } from '../../domain/kyma/inventory.js';
import { kymaKinds, labels } from '../../domain/kyma/names.js';
import { runtimeKymaId } from '../../domain/kyma/runtime-objects.js';
import type { Kyma, Manifest } from '../../domain/kyma/types.js';
import { describe } from '../../domain/objects.js';
import type { Look, Member } from '../../domain/rollout/members.js';
import type { Offer } from '../../domain/rollout/offers.js';
import { mandatoryChannel } from '../../domain/rollout/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { messageOf } from '../../support/errors.js';
import type { KymaDeps } from '../kyma/deps.js';
import { once } from '../kyma/parts.js';
import { judgeWorkload } from '../kyma/probe.js';
import { refOf } from '../kyma/report.js';

const looksAtOnce = 32;

/** Serves one round, or one batch of the sweep, and lists the Kymas only once. */
export class Fleet {
  private readonly kymas: () => Promise<Kyma[]>;

  constructor(private readonly deps: KymaDeps) {
    const { controlPlane, settings } = deps;
    this.kymas = once(() => controlPlane.list<Kyma>(kymaKinds.Kyma, { namespace: settings.scope }));
  }

  read({ source, module, channel, namespace }: Offer): Promise<[Kyma[], Manifest[]]> {
    const { controlPlane, settings } = this.deps;
    // Mandatory modules and legacy templates reach the Kymas of every namespace.
    const local = isMeta(source) && channel !== mandatoryChannel;
    const options = {
      namespace: local ? namespace : settings.scope,
      labels: { [labels.moduleName]: module },
    };
    return Promise.all([this.kymas(), controlPlane.list<Manifest>(kymaKinds.Manifest, options)]);
  }

  /** A Manifest's state can be as old as the last sweep, and does not say whether an error is the network's. */
  async lookAt(members: Member[]): Promise<Map<string, Look>> {
    const looks = await mapLimited(members, looksAtOnce, async (member) => {
      const look = await this.look(member).catch((error: unknown) => ({ unreachable: messageOf(error) }));
      return [member.cluster, look] as const;
    });
    return new Map(looks);
  }

  private async look({ kyma, manifest }: Member): Promise<Look> {
    const runtime = await this.deps.runtimes.require(refOf(kyma));
    const id = recordOf(manifest)?.workload;
    const live = await runtime.get(id ?? runtimeKymaId);
    if (!id) return { state: 'Ready' };
    return { state: live ? await judgeWorkload(runtime, live) : 'Processing', workload: describe(id) };
  }
}
