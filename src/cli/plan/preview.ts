import type { FleetReader } from '../../activities/rollout/fleet.js';
import { offeringOf } from '../../activities/rollout/releases.js';
import type { CatalogEntry } from '../../operations/kyma/rules/catalog.js';
import { kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  affectedBy,
  asIfInWindow,
  clusterNameOf,
  delayNotice,
  noticeFor,
} from '../../operations/rollout/rules/preview/affected.js';
import {
  type Proposal,
  propose,
  type ProposedOffer,
  type ProposedVersion,
} from '../../operations/rollout/rules/preview/proposal.js';
import type { DryRun, Preview } from '../../operations/rollout/rules/preview/types.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';
import { inputsFor, type Supply } from '../../operations/rollout/rules/inputs.js';
import { membersOf } from '../../operations/rollout/rules/members.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import type { Flags } from '../../process/flags/index.js';
import { mapLimited } from '../../lib/concurrency.js';
import { PawlError } from '../../lib/errors.js';
import { writeFreezeNotices } from '../freeze.js';
import { previewCluster } from './cluster.js';
import { type PlanDependencies, planDependencies, ProposedStore } from './dependencies.js';
import { asStored, isPolicy } from './files.js';
import { previewPolicies, withPolicies } from './policies.js';
import { ReportedFleet, watcherIn } from './rounds.js';
import { clustersAtOnce, sampleOf } from './sample.js';

export interface Question {
  clusters: ObjectRef[];
  versions: ProposedVersion[];
  entries: KubeObject[];
  /** How many clusters to dry-run for each kind of change, if none is named. */
  sample: number;
  flags: Flags;
}

const changesNothing =
  'These files change nothing that a channel offers. To release a template, name it too: <module>@<version>.';
const frozenNotice = 'The fleet is frozen, so no version would change until "pawl unfreeze".';

/** Where a record has pinned the version, only the registry can say whether its content would change. */
async function withRevision(
  offer: ProposedOffer,
  supply: Supply,
  fleet: FleetReader,
): Promise<ProposedOffer> {
  const rollout = inputsFor(offer, supply);
  const status = rollout.record?.status;
  if (offer.withdrawn || !status) return offer;
  const { kymas, manifests } = await fleet.read(offer);
  const { revision, unread } = await offeringOf(
    rollout,
    offer,
    membersOf(offer, kymas, manifests, status),
    fleet,
  );
  return { ...offer, revision, unread };
}

async function previewProposal(
  planDeps: PlanDependencies,
  proposal: Proposal,
  gate: Gate,
  named: Kyma[],
  sample: number,
): Promise<Preview> {
  const { controlPlane, settings } = planDeps.deps;
  const [{ catalog }, fleet] = [proposal, new ReportedFleet(planDeps)];
  const offers = await mapLimited(proposal.offers, 1, (offer) =>
    withRevision(offer, { gate, catalog }, fleet),
  );
  if (offers.length === 0) return { notices: [changesNothing], affected: [], dryRuns: [] };
  const modules = [...new Set(offers.map(({ module }) => module))];
  const scope = { namespace: settings.scope };
  const kymas = await controlPlane.list<Kyma>(kymaKinds.Kyma, scope);
  const around = { catalog, gate, settings, now: new Date() };
  const all = await mapLimited(modules, 1, async (module) => {
    const options = { ...scope, labels: { [labels.moduleName]: module } };
    const manifests = await controlPlane.list<Manifest>(kymaKinds.Manifest, options);
    const own = offers.filter((offer) => offer.module === module);
    return own.flatMap((offer) => affectedBy(offer, kymas, manifests, around));
  });

  const names = named.map(clusterNameOf);
  const affected = all.flat().filter(({ cluster }) => names.length === 0 || names.includes(cluster));
  const deps = { ...planDeps.deps, store: new ProposedStore(planDeps.deps, catalog) };
  const byName = new Map([...kymas, ...named].map((kyma) => [clusterNameOf(kyma), kyma]));
  const run = (cluster: string): Promise<DryRun> =>
    previewCluster(planDeps, asIfInWindow(byName.get(cluster)!), {
      deps,
      modules: affected.filter((each) => each.cluster === cluster).map(({ module }) => module),
    });
  const supply = { gate, catalog, watcher: watcherIn(gate) };
  const notices = offers.flatMap((offer) =>
    [noticeFor(offer, gate), delayNotice(offer, supply, around.now) ?? []].flat(),
  );
  return {
    notices: [...(gate.frozen ? [frozenNotice] : []), ...notices],
    affected,
    dryRuns: await sampleOf(affected, names.length > 0 ? names.length : sample, run),
  };
}

export async function preview(controlPlane: KubeClient, question: Question): Promise<Preview> {
  const { clusters, versions, entries, sample, flags } = question;
  const planDeps = await planDependencies(controlPlane, flags);
  const { store } = planDeps.deps;
  const named = await mapLimited(clusters, clustersAtOnce, async (ref) => {
    const kyma = await store.kyma(ref);
    if (!kyma) throw new PawlError('NotFound', `there is no Kyma ${ref.namespace}/${ref.name}`);
    return kyma;
  });
  if (named.length > 0 && entries.some(isPolicy))
    throw new PawlError('Rejected', 'a policy is planned for the whole fleet, so name no cluster');
  if (versions.length + entries.length === 0)
    return {
      notices: await writeFreezeNotices(controlPlane),
      dryRuns: await mapLimited(named, clustersAtOnce, (kyma) => previewCluster(planDeps, kyma)),
    };
  const [catalog, gate, stored] = await Promise.all([
    store.catalog(),
    store.gate(),
    asStored(controlPlane, entries),
  ]);
  const policies = stored.filter(isPolicy);
  const proposal = propose(catalog, stored.filter((each) => !isPolicy(each)) as CatalogEntry[], versions);
  if (policies.length === 0) return previewProposal(planDeps, proposal, gate, named, sample);

  const governed = await previewPolicies(planDeps, gate, policies, proposal.catalog);
  const released =
    proposal.offers.length > 0
      ? await previewProposal(planDeps, proposal, withPolicies(gate, policies), named, sample)
      : { notices: gate.frozen ? [frozenNotice] : [], dryRuns: [] };
  return { ...released, ...governed, notices: [...governed.notices, ...released.notices] };
}
