// What a run would do on one cluster, from the plan that it would make.
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { type Parts, staleCatalog } from '../../activities/kyma/parts.js';
import { Planner, type Survey } from '../../activities/kyma/planner.js';
import { refOf } from '../../activities/kyma/report.js';
import { assignModules } from '../../operations/kyma/rules/assign.js';
import { isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import { keptIn } from '../../operations/kyma/rules/kept.js';
import { moduleNameOf } from '../../operations/kyma/rules/manifest.js';
import { modulePinOf } from '../../operations/kyma/rules/module-pins.js';
import type { KymaPlan } from '../../operations/kyma/rules/plan.js';
import { partManagers, runtimeKymaId } from '../../operations/kyma/rules/runtime-objects.js';
import type { Kyma, RuntimeRecord } from '../../operations/kyma/rules/types.js';
import { convergedOf, describeHold, holdOf } from '../../engine/annotations.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { clusterNameOf } from '../../operations/rollout/rules/preview/affected.js';
import type { Change, DryRun } from '../../operations/rollout/rules/preview/types.js';
import { withStatus } from '../../operations/rollout/rules/gate.js';
import { inputsFor } from '../../operations/rollout/rules/inputs.js';
import { trackOfRef } from '../../operations/rollout/rules/types.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { unlessCopied } from './copies.js';
import { type PlanDependencies, ProposedStore } from './dependencies.js';
import { previewModules, type Site } from './modules.js';
import { changeOf, previewApply } from './objects.js';
import { previewKept, previewPrune, previewTearDown } from './prune.js';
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

async function previewParts(
  parts: Parts,
  { deps, kyma, runtime }: Site,
  { plan }: Survey,
): Promise<Change[]> {
  const changes: Change[] = [];
  for (const part of plan.parts.filter((each) => each !== 'watcher')) {
    const desired = await parts.desired(part, kyma, parts.shared(deps.store));
    const stale = part === 'catalog' ? await staleCatalog(runtime, desired) : [];
    const differing = await unlessCopied(runtime, part, desired);
    const objects = [
      ...(await previewApply(runtime, differing, { manager: partManagers[part] })),
      ...(await previewPrune(runtime, { departing: stale })),
    ];
    if (objects.length > 0) changes.push({ name: partNames[part], action: 'sync', objects });
  }
  return changes;
}

/** What a run creates or deletes besides modules and parts. */
async function previewRest(
  { kyma, manifests, runtime }: Site,
  { plan, runtimeKyma }: Survey,
  record: RuntimeRecord | undefined,
): Promise<Change[]> {
  const name = "the runtime's Kyma";
  const changes: Change[] = [
    {
      name,
      action: 'sync',
      objects: plan.runtimeKyma && !runtimeKyma ? [changeOf('created', runtimeKymaId)] : [],
    },
    {
      name,
      action: 'remove',
      objects: plan.syncs && plan.deletion?.tearDown ? await previewTearDown(runtime) : [],
    },
    {
      ...{ name: 'the kept objects', action: 'sync' },
      objects: plan.reviewKept ? await previewKept(runtime, keptIn(kyma, record), manifests) : [],
    },
  ];
  return changes.filter(({ objects }) => objects.length > 0);
}

/** Adds a note to each module for which a pin, a rollout or the freeze holds back the catalog's version. */
async function withGateNotes(site: Site, { spec }: Survey, changes: Change[]): Promise<Change[]> {
  const { deps, kyma, manifests } = site;
  if (!spec) return changes;
  const [catalog, { frozen }] = await Promise.all([deps.store.catalog(), deps.store.gate()]);
  const context = { kyma, catalog, settings: deps.settings, now: new Date() };
  const ungated = assignModules(spec, manifests, context);
  return changes.map((change) => {
    const offered = ungated.find(({ plan }) => plan.name === change.name)?.plan.write?.version;
    if (change.problem || !offered || [change.to, change.from].includes(offered)) return change;
    // A pinned module waits for nothing, so that is no change to come.
    if (modulePinOf(kyma, change.name))
      return { ...change, note: `${offered} is held back: ${change.note ?? 'pinned'}` };
    const note = change.note ?? `${offered} is held back by ${frozen ? 'the freeze' : 'its rollout'}`;
    return { ...change, note, waits: true };
  });
}

function noteOn(kyma: Kyma): string | undefined {
  const hold = holdOf(kyma);
  if (hold) return `it is held, so nothing happens until the hold ends (${describeHold(hold)})`;
  if (isDeleting(kyma)) return 'it is being deleted';
  return isLeftAlone(kyma) ? 'it has the skip label, so its modules keep their versions' : undefined;
}

const surveyOf = ({ parts }: PlanDependencies, deps: KymaDeps, kyma: Kyma): Promise<Survey> =>
  new Planner(deps, parts).survey(refOf(kyma), kyma);

const writesRecords = (kyma: Kyma, { adopt, parts, runtimeKyma, modules }: KymaPlan): boolean =>
  !(convergedOf(kyma) || isLeftAlone(kyma)) ||
  !!adopt ||
  parts.length > 0 ||
  (!!runtimeKyma && !runtimeKyma.canWait) ||
  modules.some(({ write, apply, prune, createResource }) => write ?? apply ?? prune ?? createResource);

/** Like a real run, lets rollouts that have not yet seen a release take a round, and then plans again. */
async function afterAwaitedRounds(planDeps: PlanDependencies, kyma: Kyma): Promise<[KymaDeps, Survey]> {
  const survey = await surveyOf(planDeps, planDeps.deps, kyma);
  const awaited = survey.plan.modules.flatMap(({ need }) => (need?.seen === undefined ? [] : need.rollout));
  if (awaited.length === 0) return [planDeps.deps, survey];
  const catalog = await planDeps.deps.store.catalog();
  let gate = await planDeps.deps.store.gate();
  const fleet = new ReportedFleet(planDeps, true);
  for (const track of awaited.map(trackOfRef)) {
    const rollout = inputsFor(track, { gate, catalog });
    // A round reads the whole fleet, so it is not taken again for each cluster.
    const status = await planDeps.once(
      ['round', track, rollout.offer?.version],
      async () => (await nextRound(planDeps, rollout, fleet)).status,
    );
    if (status) gate = withStatus(gate, track, status);
  }
  const deps = { ...planDeps.deps, store: new ProposedStore(planDeps.deps, catalog, gate) };
  return [deps, await surveyOf(planDeps, deps, kyma)];
}

async function changesOn(
  planDeps: PlanDependencies,
  kyma: Kyma,
  proposed?: Proposal,
): Promise<Pick<DryRun, 'bookkeeping' | 'changes'>> {
  const [given, survey] = proposed
    ? [proposed.deps, await surveyOf(planDeps, proposed.deps, kyma)]
    : await afterAwaitedRounds(planDeps, kyma);
  const only = proposed?.modules;
  const { plan, manifests } = survey;
  if (plan.problem && plan.problem.state !== 'Warning')
    throw new PawlError(plan.problem.errorClass, plan.problem.message);
  const modules = plan.modules.filter(({ name }) => only?.includes(name) ?? true);
  const example = manifests.find((manifest) => only?.includes(moduleNameOf(manifest))) ?? manifests[0];
  const deps = { ...given, sources: await planDeps.sourcesLike(example) };
  const { client: runtime, record } = await deps.runtimes.require(refOf(kyma));
  const site = { deps, kyma, manifests, runtime };
  const changes = await previewModules(site, modules);
  if (only) return { changes };
  return {
    bookkeeping: writesRecords(kyma, plan) || undefined,
    changes: [
      ...(await withGateNotes(site, survey, changes)),
      ...(await previewParts(planDeps.parts, site, survey)),
      ...(await previewRest(site, survey, record)),
    ],
  };
}

export function failedRun(cluster: string, error: unknown): DryRun {
  const errorClass = classOf(error);
  return { cluster, error: `${errorClass}: ${messageOf(error)}`, errorClass, changes: [] };
}

export async function previewCluster(
  planDeps: PlanDependencies,
  kyma: Kyma,
  proposed?: Proposal,
): Promise<DryRun> {
  const skipped = !!holdOf(kyma) || isLeftAlone(kyma) || undefined;
  const about = { cluster: clusterNameOf(kyma), note: noteOn(kyma), skipped };
  try {
    return { ...about, ...(await changesOn(planDeps, kyma, proposed)) };
  } catch (error) {
    return { ...about, ...failedRun(about.cluster, error) };
  }
}
