import { kymaKinds, labels } from '../../domain/kyma/names.js';
import type { Kyma, Manifest } from '../../domain/kyma/types.js';
import type { ObjectRef } from '../../domain/operation.js';
import { affectedBy, asIfInWindow, clusterNameOf, noticeFor } from '../../domain/preview/affected.js';
import { type Proposal, propose, type ProposedVersion } from '../../domain/preview/proposal.js';
import type { Affected, DryRun, Preview } from '../../domain/preview/types.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import type { Flags } from '../../process/flags/index.js';
import { mapLimited } from '../../support/concurrency.js';
import { PawlError } from '../../support/errors.js';
import { groupsOf } from '../../support/groups.js';
import { previewCluster } from './cluster.js';
import { type Desk, openDesk, ProposedStore } from './desk.js';
import { asStored } from './files.js';

export interface Question {
  clusters: ObjectRef[];
  versions: ProposedVersion[];
  entries: KubeObject[];
  /** How many clusters to dry-run for each kind of change, if none is named. */
  sample: number;
  flags: Flags;
}

const clustersAtOnce = 8;
/** How many more clusters of a kind are tried when those chosen give no answer. */
const spareTries = 2;

const changesNothing =
  'These files change no channel. To release a template, name it too: <module>@<version>.';
const frozenNotice = 'The fleet is frozen, so no version would change until "pawl unfreeze".';

/** Clusters that go from the same version to the same version get the same objects. */
const kindsOfChange = (affected: Affected[]): Affected[][] =>
  groupsOf(
    affected.filter(({ action }) => action !== 'none'),
    ({ module, action, from, to }) => [module, action, from, to],
  ).map((group) => group.sort((a, b) => Number(!!a.obstacle) - Number(!!b.obstacle)));

async function sampleOf(
  affected: Affected[],
  size: number,
  run: (cluster: string) => Promise<DryRun>,
): Promise<DryRun[]> {
  const runs = new Map<string, DryRun>();
  const runOnce = async ({ cluster }: Affected): Promise<DryRun> => {
    const found = runs.get(cluster) ?? (await run(cluster));
    runs.set(cluster, found);
    return found;
  };
  const chosen = new Set<DryRun>();
  for (const group of size > 0 ? kindsOfChange(affected) : []) {
    const tried = await mapLimited(group.slice(0, size), clustersAtOnce, runOnce);
    for (const spare of group.slice(size, size + spareTries))
      if (tried.every(({ error }) => error)) tried.push(await runOnce(spare));
    for (const each of tried) chosen.add(each);
  }
  return [...chosen];
}

async function previewProposal(
  desk: Desk,
  proposal: Proposal,
  named: Kyma[],
  sample: number,
): Promise<Preview> {
  const { controlPlane, store, settings } = desk.deps;
  const { catalog, offers } = proposal;
  if (offers.length === 0) return { notices: [changesNothing], affected: [], dryRuns: [] };
  const modules = [...new Set(offers.map(({ module }) => module))];
  const scope = { namespace: settings.scope };
  const [gate, kymas] = await Promise.all([store.gate(), controlPlane.list<Kyma>(kymaKinds.Kyma, scope)]);
  const around = { catalog, gate, settings, now: new Date() };
  const all = await mapLimited(modules, 1, async (module) => {
    const options = { ...scope, labels: { [labels.moduleName]: module } };
    const manifests = await controlPlane.list<Manifest>(kymaKinds.Manifest, options);
    const own = offers.filter((offer) => offer.module === module);
    return own.flatMap((offer) => affectedBy(offer, kymas, manifests, around));
  });

  const names = named.map(clusterNameOf);
  const affected = all.flat().filter(({ cluster }) => names.length === 0 || names.includes(cluster));
  const deps = { ...desk.deps, store: new ProposedStore(desk.deps, catalog) };
  const byName = new Map([...kymas, ...named].map((kyma) => [clusterNameOf(kyma), kyma]));
  const run = (cluster: string): Promise<DryRun> =>
    previewCluster(desk, asIfInWindow(byName.get(cluster)!), {
      deps,
      modules: affected.filter((each) => each.cluster === cluster).map(({ module }) => module),
    });
  return {
    notices: [...(gate.frozen ? [frozenNotice] : []), ...offers.map((offer) => noticeFor(offer, gate))],
    affected,
    dryRuns: await sampleOf(affected, names.length > 0 ? names.length : sample, run),
  };
}

export async function preview(controlPlane: KubeClient, question: Question): Promise<Preview> {
  const { clusters, versions, entries, sample, flags } = question;
  const desk = await openDesk(controlPlane, flags);
  const { store } = desk.deps;
  const named = await mapLimited(clusters, clustersAtOnce, async (ref) => {
    const kyma = await store.kyma(ref);
    if (!kyma) throw new PawlError('NotFound', `there is no Kyma ${ref.namespace}/${ref.name}`);
    return kyma;
  });
  if (versions.length + entries.length === 0)
    return {
      notices: [],
      dryRuns: await mapLimited(named, clustersAtOnce, (kyma) => previewCluster(desk, kyma)),
    };
  const [catalog, stored] = await Promise.all([store.catalog(), asStored(controlPlane, entries)]);
  return previewProposal(desk, propose(catalog, stored, versions), named, sample);
}
