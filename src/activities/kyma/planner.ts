// Works out, read-only, what a Kyma needs. A run acts on the answer; the sweep only asks whether there is any.
import { type Assignment, assignModules, assignOrphans } from '../../domain/kyma/assign.js';
import { catalogDigest, entryDigest, inputsDigest, isLeftAlone } from '../../domain/kyma/inputs.js';
import { finalizers, kymaKinds, labels } from '../../domain/kyma/names.js';
import type { KymaPlan, ModulePlan, Part } from '../../domain/kyma/plan.js';
import {
  carriesMetadata,
  runtimeKymaId,
  runtimeKymaMetadata,
  syncsRuntime,
  wishesDigest,
} from '../../domain/kyma/runtime-objects.js';
import type { KymaSettings } from '../../domain/kyma/settings.js';
import type { Kyma, Manifest } from '../../domain/kyma/types.js';
import { withWork } from '../../domain/kyma/work.js';
import { hasFinalizer, isDeleting, isKind, kinds } from '../../domain/objects.js';
import type { ObjectRef, SpecDigests } from '../../domain/operation.js';
import type { Gate } from '../../domain/rollout/gate.js';
import type { KubeClient, Secret } from '../../kube/types.js';
import { digestOf } from '../../support/digest.js';
import type { SlowLane } from '../runtime/slow-lane.js';
import type { WatcherState } from '../watcher/types.js';
import type { BatchLists } from './batch-lists.js';
import type { KymaDeps } from './deps.js';
import { findingsFor, unlessUnreachable } from './findings.js';
import { once, type Parts, type Shared } from './parts.js';
import { Probe } from './probe.js';
import { accessMissing } from './runtimes.js';

export interface Survey {
  plan: KymaPlan;
  manifests: Manifest[];
  runtimeKyma?: Kyma;
}

interface FleetReads extends Shared {
  catalogDigest(): Promise<string>;
  gate(): Promise<Gate>;
  injectable(): Promise<Secret[]>;
  inspect(kyma: Kyma): Promise<WatcherState | undefined>;
}

interface PlannerOptions {
  /** For a run, whose plan holds a writer's slot. */
  lane?: Pick<SlowLane, 'admit'>;
  /** For the sweep. Its plans are only hints, so their lists come from caches, which may be a moment behind. */
  batch?: BatchLists;
}

const channelNone = {
  errorClass: 'InvalidSpec',
  message: 'invalid kyma spec: value "none" is not allowed in spec.channel',
} as const;

export const specDigestsOf = (kyma: Kyma, runtimeKyma: Kyma | undefined): SpecDigests => ({
  spec: digestOf(kyma.spec),
  ...(runtimeKyma && { runtime: wishesDigest(runtimeKyma) }),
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
  kyma.metadata.labels?.[labels.managedBy] === undefined;

const manifestNamesIn = (kyma: Kyma | undefined): (string | undefined)[] =>
  (kyma?.status?.modules ?? []).map(({ manifest }) => manifest?.metadata.name);

const earliest = (times: (Date | string | undefined)[]): string | undefined =>
  times.flatMap((time) => (time ? new Date(time).toISOString() : [])).sort()[0];

/** One planner serves one plan, or one batch of the sweep: it reads what Kymas share only once. */
export class Planner {
  private readonly reads: FleetReads;
  private readonly lane: Pick<SlowLane, 'admit'>;
  private readonly batch?: BatchLists;

  constructor(
    private readonly deps: KymaDeps,
    private readonly parts: Parts,
    { lane = { admit: (request) => request }, batch }: PlannerOptions = {},
  ) {
    this.lane = lane;
    this.batch = batch;
    const shared = parts.shared();
    const inspector = once(async () => deps.watcher?.inspector());
    this.reads = {
      ...shared,
      catalogDigest: once(async () => {
        const { metas, templates } = await shared.catalog();
        return catalogDigest([...metas, ...templates].map(entryDigest));
      }),
      gate: once(() => deps.store.gate()),
      injectable: once(() => deps.store.injectableSecrets()),
      inspect: async (kyma) => (await inspector())?.(kyma),
    };
  }

  async survey(ref: ObjectRef, kyma: Kyma | undefined): Promise<Survey> {
    const { store, runtimes, settings } = this.deps;
    const now = new Date();
    const [manifests, accessSecrets, catalog] = await Promise.all([
      this.batch?.labelledFor<Manifest>(ref.name, kymaKinds.Manifest, ref.namespace) ??
        store.manifests(ref, manifestNamesIn(kyma)),
      runtimes.secrets(ref, this.batch),
      this.reads.catalog(),
    ]);
    if (!kyma) {
      const modules = await this.removals(assignOrphans(manifests, now), manifests, accessSecrets);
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

    const syncs = syncsRuntime(kyma, settings);
    const context = { kyma, catalog, settings, now };
    const base: KymaPlan = {
      operation: isLeftAlone(kyma) ? 'Skip' : 'Reconcile',
      unmarked: isLeftAlone(kyma) || undefined,
      inputs: inputsDigest(kyma, {
        accessSecrets,
        catalog: await this.reads.catalogDigest(),
        settings: settings.digest,
      }),
      specs: specDigestsOf(kyma, undefined),
      syncs,
      conditions: conditionsFor(syncs, settings),
      parts: [],
      modules: [],
    };
    if (isDeleting(kyma)) {
      const modules = await this.removals(
        assignModules(undefined, manifests, context),
        manifests,
        accessSecrets,
      );
      return {
        plan: { ...base, operation: 'Delete', modules, deletion: this.deletion(kyma, accessSecrets) },
        manifests,
      };
    }

    const runtime = runtimes.open(accessSecrets);
    if (!runtime) {
      const { errorClass, message } = accessMissing(ref);
      const leaving = assignModules(undefined, manifests, context).filter(
        ({ plan, manifest }) => plan.action === 'remove' && manifest && (isDeleting(manifest) || !plan.entry),
      );
      const modules = leaving.map((assignment) => withWork(assignment, undefined));
      return { plan: { ...base, problem: { errorClass, message }, disconnected: true, modules }, manifests };
    }

    // Whatever else is skipped, one request must show that the runtime answers and lets us in.
    const found = await this.lane.admit(runtime.get<Kyma>(runtimeKymaId));
    const runtimeKyma = syncs ? found : undefined;
    const { spec } = runtimeKyma ?? kyma;
    const problem = spec.channel === 'none' && !isLeftAlone(kyma) ? channelNone : undefined;
    const active = !isLeftAlone(kyma) && !problem;
    const probe = new Probe(runtime, { hint: !!this.batch });
    const gate = await this.reads.gate();
    const assignments = assignModules(active ? spec : undefined, manifests, { ...context, gate });
    const [modules, synced] = await Promise.all([
      this.modules(assignments, manifests, probe),
      active && syncs ? this.synced(kyma, runtimeKyma, probe) : undefined,
    ]);
    const plan: KymaPlan = {
      ...base,
      ...synced,
      specs: specDigestsOf(kyma, runtimeKyma),
      channel: spec.channel,
      problem,
      adopt: (active && needsAdopting(kyma, settings)) || undefined,
      modules,
      dueAt: earliest([synced?.dueAt, ...assignments.map(({ dueAt }) => dueAt)]),
    };
    return { plan, manifests, runtimeKyma };
  }

  private async modules(
    assignments: Assignment[],
    manifests: Manifest[],
    probe: Probe,
  ): Promise<ModulePlan[]> {
    const context = {
      probe,
      manifests,
      injectable: await this.reads.injectable(),
      settings: this.deps.settings,
    };
    return Promise.all(
      assignments.map(async (assignment) => withWork(assignment, await findingsFor(assignment, context))),
    );
  }

  /** A deletion is planned even if the runtime is out of reach: the control plane's share can be done. */
  private async removals(
    assignments: Assignment[],
    manifests: Manifest[],
    secrets: Secret[],
  ): Promise<ModulePlan[]> {
    const blind = assignments.map((assignment) => withWork(assignment, undefined));
    try {
      const runtime = this.deps.runtimes.open(secrets);
      return runtime
        ? await this.lane.admit(this.modules(assignments, manifests, new Probe(runtime)))
        : blind;
    } catch {
      return blind;
    }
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

  private async synced(
    kyma: Kyma,
    runtimeKyma: Kyma | undefined,
    probe: Probe,
  ): Promise<Pick<KymaPlan, 'parts' | 'runtimeKyma' | 'watcher' | 'dueAt'>> {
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
    const inOrder =
      runtimeKyma && carriesMetadata(runtimeKyma, runtimeKymaMetadata(kyma, settings.watcherContract));
    return {
      ...watcher,
      parts: [...parts.flat(), ...(watcher?.parts ?? [])],
      runtimeKyma: inOrder ? undefined : { wishes: wishesDigest(runtimeKyma ?? kyma) },
    };
  }

  private async watcher(
    kyma: Kyma,
    probe: Probe,
  ): Promise<Pick<KymaPlan, 'parts' | 'watcher' | 'dueAt'> | undefined> {
    const { watcher } = this.deps;
    if (!watcher) return undefined;
    const look = async (runtime: KubeClient): Promise<Pick<KymaPlan, 'parts' | 'watcher' | 'dueAt'>> => {
      const { issue = true, rotate = false, objects, renewAt } = (await this.reads.inspect(kyma)) ?? {};
      const holds = !issue && !rotate && objects && (await this.parts.holds('watcher', kyma, objects, probe));
      const deployments = holds ? objects.filter((object) => isKind(object, kinds.Deployment)) : [];
      const deployment = deployments.map(await probe.find(deployments))[0];
      const ready = holds && (await watcher.health(runtime, deployment)).state === 'ready';
      return {
        parts: holds ? [] : ['watcher'],
        watcher: { issue, rotate, awaitReady: !ready },
        dueAt: renewAt,
      };
    };
    const everything = {
      parts: ['watcher' as const],
      watcher: { issue: true, rotate: false, awaitReady: true },
    };
    return look(probe.runtime).catch(unlessUnreachable(everything));
  }
}
