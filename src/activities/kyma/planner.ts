// Works out, read-only, what a Kyma needs. A run acts on the answer; the sweep only asks whether there is any.
import {
  type Assignment,
  assignModules,
  assignOrphans,
  withoutDowngrade,
} from '../../operations/kyma/rules/assign.js';
import { backgroundOf, versionsIn } from '../../operations/kyma/rules/changes.js';
import { digestOfCatalog, inputsDigest, isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import { keptIn } from '../../operations/kyma/rules/kept.js';
import { finalizers, labels } from '../../operations/kyma/rules/names.js';
import type { KymaPlan, ModulePlan, Part } from '../../operations/kyma/rules/plan.js';
import type { ResolveContext } from '../../operations/kyma/rules/resolve.js';
import { restNotes, restOf, shootDeletionOf } from '../../operations/kyma/rules/rest.js';
import {
  runtimeKymaId,
  syncsRuntime,
  runtimeSpecDigest,
} from '../../operations/kyma/rules/runtime-objects.js';
import { runtimeKymaWork, specInForce } from '../../operations/kyma/rules/runtime-spec.js';
import type { KymaSettings } from '../../operations/kyma/rules/settings.js';
import type { Kyma, KymaSpec, Manifest } from '../../operations/kyma/rules/types.js';
import { withWork } from '../../operations/kyma/rules/work.js';
import { hasFinalizer, isDeleting, isKind, kinds } from '../../lib/kube/objects.js';
import { type ObjectRef, type SpecDigests, stalePlan } from '../../engine/operation.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';
import { watcherTrack } from '../../operations/rollout/rules/types.js';
import { deliveredWatcher, type WatcherRelease } from '../../operations/watcher/rules/release.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import type { SlowLane } from '../runner/slow-lane.js';
import { whyWatcherUnready } from '../watcher/health.js';
import type { WatcherState } from '../watcher/types.js';
import type { KymaDeps } from './deps.js';
import { type FindingsContext, findingsFor } from './findings.js';
import { needsReview } from './kept.js';
import { once, type Parts, type Shared } from './parts.js';
import { Probe } from './probe.js';
import type { Runtime } from './runtime-record.js';
import { accessMissing } from './runtimes.js';
import { leftToLifecycleManager } from './shards.js';
import { permittedWatcher } from './watcher-release.js';

export interface Survey {
  plan: KymaPlan;
  manifests: Manifest[];
  runtimeKyma?: Kyma;
  /** The spec in force, if the Kyma is being served. */
  spec?: KymaSpec;
}

interface KymaObjects {
  ref: ObjectRef;
  kyma: Kyma;
  manifests: Manifest[];
  secrets: Secret[];
}

interface FleetReads extends Shared {
  catalogDigest(): Promise<string>;
  gate(): Promise<Gate>;
  injectable(): Promise<Secret[]>;
  inspect(kyma: Kyma, release?: WatcherRelease): Promise<WatcherState | undefined>;
}

type Synced = Pick<KymaPlan, 'parts' | 'watcher' | 'dueAt' | 'versions'>;

interface PlannerOptions {
  /** For a run, whose plan holds a writer's slot. */
  lane?: Pick<SlowLane, 'admit'>;
  /** For the sweep, whose plans are only hints: the runtime may answer its lists from its own cache. */
  hint?: boolean;
}

/** A hold goes by `spec` alone. `runtime` tells the sweep of an edit that the watcher never reported. */
const specDigestsOf = (kyma: Kyma, runtimeKyma: Kyma | undefined): SpecDigests => ({
  spec: digestOf(kyma.spec),
  ...(runtimeKyma && { runtime: runtimeSpecDigest(runtimeKyma) }),
});

const conditionsFor = (syncs: boolean, { watcherContract, pullSecret }: KymaSettings): string[] =>
  syncs
    ? [
        'CRDsSync',
        'Modules',
        'ModuleCatalog',
        ...(watcherContract ? ['SKRWebhook'] : []),
        ...(pullSecret ? ['SKRImagePullSecretSync'] : []),
      ]
    : ['Modules'];

const needsAdopting = (kyma: Kyma, { purge }: KymaSettings): boolean =>
  !hasFinalizer(kyma, finalizers.kyma) ||
  hasFinalizer(kyma, finalizers.purge) !== !!purge ||
  kyma.metadata.labels?.[labels.managedBy] === undefined ||
  shootDeletionOf(kyma) !== undefined;

const manifestNamesIn = (kyma: Kyma | undefined): (string | undefined)[] =>
  (kyma?.status?.modules ?? []).map(({ manifest }) => manifest?.metadata.name);

const earliest = (times: (Date | string | undefined)[]): string | undefined =>
  times.flatMap((time) => (time ? new Date(time).toISOString() : [])).sort()[0];

/** One planner serves one plan, or one batch of the sweep: it reads what Kymas share only once. */
export class Planner {
  private readonly reads: FleetReads;
  private readonly lane: Pick<SlowLane, 'admit'>;
  private readonly hint: boolean;

  constructor(
    private readonly deps: KymaDeps,
    private readonly parts: Parts,
    { lane = { admit: (request) => request }, hint = false }: PlannerOptions = {},
  ) {
    this.lane = lane;
    this.hint = hint;
    const shared = parts.shared(deps.store);
    const inspector = once(async () => deps.watcher?.inspector());
    this.reads = {
      ...shared,
      catalogDigest: once(async () => digestOfCatalog(await shared.catalog())),
      gate: once(() => deps.store.gate()),
      injectable: once(() => deps.store.injectableSecrets()),
      inspect: async (kyma, release) => (await inspector())?.(kyma, release),
    };
  }

  async survey(ref: ObjectRef, kyma: Kyma | undefined): Promise<Survey> {
    const { store, runtimes } = this.deps;
    // A deletion must miss no Manifest, and stop as soon as its Secret goes, so it does not use the watch cache.
    const deleting = !this.hint && (!kyma || isDeleting(kyma));
    const expected = manifestNamesIn(kyma);
    const [manifests, secrets] = await Promise.all([
      deleting ? store.manifests(ref, expected) : store.knownManifests(ref, expected),
      runtimes.secrets(ref, deleting ? 'server' : 'confirmed'),
    ]);
    if (!kyma) {
      const modules = await this.removals({ ref, manifests, secrets }, assignOrphans(manifests, new Date()));
      const plan: KymaPlan = {
        operation: 'CleanUp',
        inputs: '',
        syncs: false,
        conditions: [],
        parts: [],
        modules,
      };
      return { plan, manifests };
    }
    const objects = { ref, kyma, manifests, secrets };
    const rest = this.deps.settings.remote ? restOf(kyma, secrets) : undefined;
    // Whatever else is skipped, this shows that the runtime answers, lets us in, and is not another's.
    const runtime = isDeleting(kyma) || rest ? undefined : await this.lane.admit(runtimes.open(ref, secrets));
    if (runtime) return this.served(objects, runtime);

    const { base, context } = await this.start(objects);
    const assignments = assignModules(undefined, manifests, context);
    if (isDeleting(kyma) && (await leftToLifecycleManager(this.deps, kyma))) {
      const deleted = assignments.filter(({ manifest }) => manifest && isDeleting(manifest));
      const modules = await this.removals(objects, deleted);
      return { plan: { ...base, operation: 'Skip', unannotated: true, modules }, manifests };
    }
    const atRest = rest && { ...base, rest, disconnected: true, details: { resting: restNotes[rest] } };
    // Nothing is removed from a runtime that will come back, so even a deletion waits for it.
    if (atRest && secrets.length > 0) return { plan: atRest, manifests };
    if (isDeleting(kyma)) {
      const modules = await this.removals(objects, assignments);
      return {
        plan: {
          ...base,
          operation: 'Delete',
          modules,
          versions: versionsIn(modules, manifests),
          deletion: this.deletion(kyma, secrets),
        },
        manifests,
      };
    }
    const { errorClass, message } = accessMissing(ref);
    const leaving = assignments.filter(
      ({ plan, manifest }) => plan.action === 'remove' && manifest && (isDeleting(manifest) || !plan.entry),
    );
    const modules = leaving.map((assignment) => withWork(assignment, undefined));
    const plan = atRest ?? { ...base, problem: { errorClass, message }, disconnected: true };
    return { plan: { ...plan, modules }, manifests };
  }

  /** A plan with nothing to do yet, and what modules are resolved against. */
  private async start({ kyma, secrets }: KymaObjects): Promise<{ base: KymaPlan; context: ResolveContext }> {
    const { settings } = this.deps;
    const syncs = syncsRuntime(kyma, settings);
    const inputs = {
      accessSecrets: secrets,
      catalog: await this.reads.catalogDigest(),
      settings: settings.digest,
    };
    const base: KymaPlan = {
      operation: isLeftAlone(kyma) ? 'Skip' : 'Reconcile',
      unannotated: isLeftAlone(kyma) || undefined,
      inputs: inputsDigest(kyma, inputs),
      catalog: inputs.catalog,
      specs: specDigestsOf(kyma, undefined),
      syncs,
      conditions: conditionsFor(syncs, settings),
      parts: [],
      modules: [],
    };
    return { base, context: { kyma, catalog: await this.reads.catalog(), settings, now: new Date() } };
  }

  private async served(objects: KymaObjects, runtime: Runtime): Promise<Survey> {
    const { kyma, manifests } = objects;
    const { settings } = this.deps;
    const syncs = syncsRuntime(kyma, settings);
    // Before the catalog, which then has every module that was released before it was asked for.
    const runtimeKyma = syncs ? await this.lane.admit(runtime.client.get<Kyma>(runtimeKymaId)) : undefined;
    const { base, context } = await this.start(objects);
    const { spec, problem } = isLeftAlone(kyma) ? {} : specInForce(kyma, runtimeKyma, manifests, syncs);
    const assignments = assignModules(spec, manifests, {
      ...context,
      gate: await this.reads.gate(),
      runtime: runtime.record,
    }).map((assignment) => withoutDowngrade(assignment, runtime.record));
    if (assignments.some(({ plan }) => plan.delete && plan.problem?.uninstall))
      await this.assertSameLabels(objects);

    const probe = new Probe(runtime.client, { hint: this.hint });
    const [modules, synced, outdated] = await Promise.all([
      this.modules(assignments, { kyma, runtime, probe, manifests }),
      spec && syncs ? this.synced(kyma, probe) : undefined,
      spec && needsReview(runtime, kyma, manifests),
    ]);
    const moving = modules.some(({ action, apply }) => apply || action === 'remove');
    const plan: KymaPlan = {
      ...base,
      ...synced,
      specs: specDigestsOf(kyma, runtimeKyma),
      channel: spec?.channel,
      problem,
      adopt: (spec && needsAdopting(kyma, settings)) || undefined,
      runtimeKyma: spec && syncs ? runtimeKymaWork(kyma, runtimeKyma, spec, settings) : undefined,
      modules,
      reviewKept: outdated || (spec && moving && keptIn(kyma).length > 0) || undefined,
      dueAt: earliest([synced?.dueAt, ...assignments.map(({ dueAt }) => dueAt)]),
    };
    // Nobody reads the sweep's plans.
    if (!this.hint)
      Object.assign(
        plan,
        backgroundOf(plan, { kyma, runtimeKyma, manifests, gate: await this.reads.gate() }),
      );
    return { plan, manifests, runtimeKyma, spec };
  }

  /** A Kyma that was labelled just before a module's selector was narrowed must not lose the module. */
  private async assertSameLabels({ ref, kyma }: KymaObjects): Promise<void> {
    if (digestOf((await this.deps.store.kyma(ref))?.metadata.labels) === digestOf(kyma.metadata.labels))
      return;
    throw stalePlan('the labels of the Kyma changed');
  }

  private async modules(
    assignments: Assignment[],
    site: Omit<FindingsContext, 'injectable' | 'settings'>,
  ): Promise<ModulePlan[]> {
    const context = { ...site, injectable: await this.reads.injectable(), settings: this.deps.settings };
    return Promise.all(
      assignments.map(async (assignment) => withWork(assignment, await findingsFor(assignment, context))),
    );
  }

  /** A deletion is planned even if the runtime is out of reach: the control plane's share can be done. */
  private async removals(
    { ref, kyma, manifests, secrets }: Omit<KymaObjects, 'kyma'> & { kyma?: Kyma },
    assignments: Assignment[],
  ): Promise<ModulePlan[]> {
    const blind = assignments.map((assignment) => withWork(assignment, undefined));
    const look = async (): Promise<ModulePlan[]> => {
      const runtime = await this.deps.runtimes.open(ref, secrets);
      if (!runtime || runtime.standing === 'abandoned') return blind;
      return this.modules(assignments, { runtime, probe: new Probe(runtime.client), manifests, kyma });
    };
    return assignments.length > 0 ? this.lane.admit(look()).catch(() => blind) : blind;
  }

  private deletion(kyma: Kyma, accessSecrets: Secret[]): KymaPlan['deletion'] {
    const { purge, remote } = this.deps.settings;
    const purges = purge && hasFinalizer(kyma, finalizers.purge) && (accessSecrets.length > 0 || !remote);
    const deletedAt = Date.parse(kyma.metadata.deletionTimestamp ?? '');
    return {
      tearDown: hasFinalizer(kyma, finalizers.kyma),
      purge: hasFinalizer(kyma, finalizers.purge),
      purgeAt: purges ? new Date(deletedAt + purge.afterMs).toISOString() : undefined,
    };
  }

  private async synced(kyma: Kyma, probe: Probe): Promise<Synced> {
    const { settings } = this.deps;
    const wanted = [
      'namespace',
      'crds',
      ...(settings.pullSecret ? (['pullSecret'] as const) : []),
      'catalog',
    ] as const;
    const differs = async (part: (typeof wanted)[number]): Promise<Part[]> =>
      (await this.parts.holds(part, kyma, await this.parts.desired(part, kyma, this.reads), probe))
        ? []
        : [part];
    const [watcher, ...parts] = await Promise.all([
      this.watcher(kyma, probe),
      ...wanted.map((part) => differs(part).catch(unlessUnreachable([part]))),
    ]);
    return { ...watcher, parts: [...parts.flat(), ...(watcher?.parts ?? [])] };
  }

  private async watcher(kyma: Kyma, probe: Probe): Promise<Synced | undefined> {
    const { watcher } = this.deps;
    if (!watcher) return undefined;
    const look = async (runtime: KubeClient): Promise<Synced> => {
      const { release, need } = await permittedWatcher(
        this.deps.settings,
        await this.reads.gate(),
        kyma,
        runtime,
      );
      const {
        issue = true,
        rotate = false,
        objects,
        renewAt,
      } = (await this.reads.inspect(kyma, release)) ?? {};
      const delivered = deliveredWatcher(kyma)?.version;
      // Only a run that has another reason notes the release, so that upgrading Pawl does not set off the fleet.
      const noted = release && (delivered ? delivered === release.version : probe.hint && !need);
      const holds =
        !issue && !rotate && noted && objects && (await this.parts.holds('watcher', kyma, objects, probe));
      const deployments = holds ? objects.filter((object) => isKind(object, kinds.Deployment)) : [];
      const deployment = deployments.map(await probe.find(deployments))[0];
      const ready =
        holds && !(await whyWatcherUnready(runtime, this.deps.settings.syncNamespace, deployment));
      return {
        parts: holds ? [] : ['watcher'],
        watcher: { issue, rotate, awaitReady: !ready, need: release && need },
        dueAt: renewAt,
        versions:
          delivered && release ? [{ module: watcherTrack.module, from: delivered, to: release.version }] : [],
      };
    };
    const everything = {
      parts: ['watcher' as const],
      watcher: { issue: true, rotate: false, awaitReady: true },
    };
    return look(probe.runtime).catch(unlessUnreachable(everything));
  }
}
