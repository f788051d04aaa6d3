// What a run would do on one cluster, from the plan that it would make.
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { Parts, staleCatalog } from '../../activities/kyma/parts.js';
import { Planner, type Survey } from '../../activities/kyma/planner.js';
import { refOf } from '../../activities/kyma/report.js';
import { assignModules } from '../../operations/kyma/rules/assign.js';
import { isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import { moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { partManagers } from '../../operations/kyma/rules/runtime-objects.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { holdOf } from '../../engine/annotations.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { clusterNameOf } from '../../operations/rollout/rules/preview/affected.js';
import type { Change, DryRun } from '../../operations/rollout/rules/preview/types.js';
import { withStatus } from '../../operations/rollout/rules/gate.js';
import { inputsFor } from '../../operations/rollout/rules/inputs.js';
import { trackOfRef } from '../../operations/rollout/rules/types.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { type PlanDependencies, ProposedStore } from './dependencies.js';
import { previewModules, type Site } from './modules.js';
import { previewApply } from './objects.js';
import { previewPrune } from './prune.js';
import { nextRound, ReportedFleet } from './rounds.js';

/** The catalog to plan from, and the only modules that are of interest. */
interface Proposal {
  deps: KymaDeps;
  modules: string[];
}

const partNames = {
  namespace: 'the namespace',
  crds: "Kyma's CRDs",
  pullSecret: 'the pull Secret',
  catalog: 'the catalog',
};

async function previewParts({ deps, kyma, runtime }: Site, { plan }: Survey): Promise<Change[]> {
  const parts = new Parts(deps);
  const changes: Change[] = [];
  for (const part of plan.parts.filter((each) => each !== 'watcher')) {
    const desired = await parts.desired(part, kyma, parts.shared());
    const stale = part === 'catalog' ? await staleCatalog(runtime, desired) : [];
    const objects = [
      ...(await previewApply(runtime, desired, { manager: partManagers[part] })),
      ...(await previewPrune(runtime, { departing: stale, spare: () => false })),
    ];
    if (objects.length > 0) changes.push({ name: partNames[part], action: 'sync', objects });
  }
  return changes;
}

/** Adds a note to each module for which a rollout or the freeze holds back the catalog's version. */
async function withGateNotes(site: Site, { spec }: Survey, changes: Change[]): Promise<Change[]> {
  const { deps, kyma, manifests } = site;
  if (!spec) return changes;
  const [catalog, { frozen }] = await Promise.all([deps.store.catalog(), deps.store.gate()]);
  const context = { kyma, catalog, settings: deps.settings, now: new Date() };
  const ungated = assignModules(spec, manifests, context);
  return changes.map((change) => {
    const offered = ungated.find(({ plan }) => plan.name === change.name)?.plan.write?.version;
    if (change.note || !offered || [change.to, change.from].includes(offered)) return change;
    return { ...change, note: `${offered} is held back by ${frozen ? 'the freeze' : 'its rollout'}` };
  });
}

function noteOn(kyma: Kyma): string | undefined {
  if (holdOf(kyma)) return 'it is held, so nothing happens until "pawl retry" or a new spec';
  if (isDeleting(kyma)) return 'it is being deleted';
  return isLeftAlone(kyma) ? 'it has the skip label, so its modules keep their versions' : undefined;
}

const surveyOf = (deps: KymaDeps, kyma: Kyma): Promise<Survey> =>
  new Planner(deps, new Parts(deps)).survey(refOf(kyma), kyma);

/** Like a real run, lets rollouts that have not yet seen a release take a round, and then plans again. */
async function afterAwaitedRounds(planDeps: PlanDependencies, kyma: Kyma): Promise<[KymaDeps, Survey]> {
  const survey = await surveyOf(planDeps.deps, kyma);
  const awaited = survey.plan.modules.flatMap(({ need }) => (need?.seen === undefined ? [] : need.rollout));
  if (awaited.length === 0) return [planDeps.deps, survey];
  const catalog = await planDeps.deps.store.catalog();
  let gate = await planDeps.deps.store.gate();
  const fleet = new ReportedFleet(planDeps, true);
  for (const track of awaited.map(trackOfRef)) {
    const { status } = await nextRound(planDeps, inputsFor(track, { gate, catalog }), fleet);
    if (status) gate = withStatus(gate, track, status);
  }
  const deps = { ...planDeps.deps, store: new ProposedStore(planDeps.deps, catalog, gate) };
  return [deps, await surveyOf(deps, kyma)];
}

async function changesOn(planDeps: PlanDependencies, kyma: Kyma, proposed?: Proposal): Promise<Change[]> {
  const [given, survey] = proposed
    ? [proposed.deps, await surveyOf(proposed.deps, kyma)]
    : await afterAwaitedRounds(planDeps, kyma);
  const only = proposed?.modules;
  const { plan, manifests } = survey;
  if (plan.problem && plan.problem.state !== 'Warning')
    throw new PawlError(plan.problem.errorClass, plan.problem.message);
  const modules = plan.modules.filter(({ name }) => only?.includes(name) ?? true);
  const example = manifests.find((manifest) => only?.includes(moduleNameOf(manifest))) ?? manifests[0];
  const deps = { ...given, sources: await planDeps.sourcesLike(example) };
  const site = { deps, kyma, manifests, runtime: (await deps.runtimes.require(refOf(kyma))).client };
  const changes = await previewModules(site, modules);
  return only
    ? changes
    : [...(await withGateNotes(site, survey, changes)), ...(await previewParts(site, survey))];
}

export async function previewCluster(
  planDeps: PlanDependencies,
  kyma: Kyma,
  proposed?: Proposal,
): Promise<DryRun> {
  const about = { cluster: clusterNameOf(kyma), note: noteOn(kyma) };
  try {
    return { ...about, changes: await changesOn(planDeps, kyma, proposed) };
  } catch (error) {
    return { ...about, error: `${classOf(error)}: ${messageOf(error)}`, changes: [] };
  }
}
