// Watches policies, the freeze and rollouts' records. Admissions need nothing here: they are a Kyma's input.
import type { Catalog } from '../kyma/rules/catalog.js';
import { kymaKinds } from '../kyma/rules/names.js';
import type { ModuleReleaseMeta, ModuleTemplate } from '../kyma/rules/types.js';
import { convergedOf, holdOf } from '../../engine/annotations.js';
import { kinds } from '../../lib/kube/objects.js';
import { editOfInput } from '../../engine/edits.js';
import { type ObjectRef, type Trigger, workflowIdOf } from '../../engine/operation.js';
import { controlTrigger } from '../../engine/triggers.js';
import { freezeOf } from './rules/freeze.js';
import { forbiddenNote } from './rules/gate.js';
import { inputsIn, rolloutDigest } from './rules/inputs.js';
import { notificationRefOf } from './rules/notifications.js';
import { letsThrough } from './rules/states.js';
import { freezeId, refOfTrack, type Rollout, rolloutKinds, trackOfRecord } from './rules/types.js';
import type { WatcherRelease } from '../watcher/rules/release.js';
import { isForbidden, UnknownKindError } from '../../lib/kube/errors.js';
import type {
  Kind,
  KubeClient,
  KubeObject,
  Watched,
  WatchHandlers,
  WatchOptions,
} from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';
import type { WatchCache } from '../../engine/cache/watch-cache.js';
import { kymaSourceOf, sourceOf } from '../kyma/sources.js';

interface RolloutTriggerDeps {
  controlPlane: KubeClient;
  cache: WatchCache;
  dispatcher: Dispatcher;
  log: Logger;
  signal: AbortSignal;
  scope?: string;
  shard: string;
  /** A change that reaches the whole fleet is spread over this long. */
  spreadMs: number;
  watcher?: WatcherRelease;
  reviewPolicies(policies: KubeObject[], catalog: Catalog): void;
}

const kymaRef = ({ metadata }: KubeObject): ObjectRef => ({
  kind: 'kyma',
  namespace: metadata.namespace ?? '',
  name: metadata.name,
});

/** What in a record turns back, or lets on, clusters that are already on their way. */
const gateDigest = (record: Rollout): string =>
  digestOf([
    record.status && !letsThrough(record.status) && record.status.state,
    record.status?.policy && record.status.lastGood,
    !!holdOf(record),
  ]);

export class RolloutTriggers {
  private readonly freeze: Watched<KubeObject>;
  private readonly policies: Watched<KubeObject>;
  readonly records: Watched<Rollout>;
  /** Begun only once there is a policy, a freeze or a place for records, so that other fleets pay nothing. */
  private fleet?: { catalog(): Catalog; kymas: Watched<KubeObject>; synced: boolean };
  /** The inputs that each track without a record was last signalled for. */
  private readonly announced = new Map<string, string>();
  /** Resolves once the policies are known, or their kind is found not to be served. */
  private readonly policiesKnown: Promise<void>;

  constructor(private readonly deps: RolloutTriggerDeps) {
    this.freeze = this.watch(kinds.ConfigMap, {
      ...freezeId.metadata,
      changed: (stored, previous) => {
        const freeze = freezeOf(stored);
        if (!previous)
          this.gateMoved(controlTrigger('a freeze', freeze.allWrites ? ' of all writes' : '', freeze));
      },
      deleted: () => this.gateOpened('unfrozen'),
    });
    let unserved = (): void => undefined;
    this.policies = this.watch(
      rolloutKinds.RolloutPolicy,
      {
        changed: (policy, previous) =>
          previous && !this.fleet?.synced ? this.gateMoved(`policy ${policy.metadata.name}`) : this.refresh(),
        deleted: () => this.gateMoved('a policy was deleted'),
      },
      () => unserved(),
    );
    this.policiesKnown = Promise.race([
      this.policies.synced,
      new Promise<void>((resolve) => (unserved = resolve)),
    ]);
    this.policiesKnown.catch(() => undefined);
    this.records = this.watch<Rollout>(rolloutKinds.Rollout, {
      changed: (record, previous) => this.recordChanged(record, previous),
      deleted: (record) => {
        deps.dispatcher.forget(refOfTrack(trackOfRecord(record)));
        this.refresh();
      },
    });
    this.records.synced.then(() => this.refresh()).catch(() => undefined);
  }

  private watch<T extends KubeObject>(
    kind: Kind,
    options: Omit<WatchOptions<T>, 'signal'>,
    unserved?: () => void,
  ): Watched<T> {
    const { controlPlane, scope, signal, log } = this.deps;
    let refused = false;
    // Neither the CRDs nor the rights need be there, and the watch picks up when they come.
    const failed = (error: Error): void => {
      if (error instanceof UnknownKindError) return unserved?.();
      if (!isForbidden(error))
        return log.warn({ kind: kind.kind, error: error.message }, 'a watch failed, and is starting again');
      if (refused) return;
      refused = true;
      if (kind === rolloutKinds.RolloutPolicy)
        log.error({ error: error.message }, forbiddenNote('RolloutPolicies'));
      watched.synced.then(() => this.gateMoved('rights were granted')).catch(() => undefined);
    };
    const watched = controlPlane.watch<T>(kind, { namespace: scope, signal, failed, ...options });
    return watched;
  }

  private watchFleet(): void {
    const handlers = <T extends KubeObject>(kind: string): WatchHandlers<T> => ({
      changed: (entry, previous) => this.refresh(editOfInput(kind, entry, previous)),
      deleted: (entry) => this.refresh(editOfInput(kind, undefined, entry)),
    });
    const { cache, scope } = this.deps;
    const metas = cache.watch(
      sourceOf<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, scope),
      handlers('ModuleReleaseMeta'),
    );
    const templates = cache.watch(
      sourceOf<ModuleTemplate>(kymaKinds.ModuleTemplate, scope),
      handlers('ModuleTemplate'),
    );
    const kymas = cache.watch(kymaSourceOf(this.deps), {
      changed: (kyma, previous) => previous && this.kymaChanged(kyma, previous),
    });
    const catalog = (): Catalog => ({ metas: metas.all(), templates: templates.all() });
    const fleet = { catalog, kymas, synced: false };
    this.fleet = fleet;
    const watches = [metas, templates, kymas, this.freeze, this.records];
    Promise.all([this.policiesKnown, ...watches.map(({ synced }) => synced)]).then(
      () => {
        fleet.synced = true;
        this.refresh();
      },
      () => undefined,
    );
  }

  private refresh(trigger?: Trigger): void {
    if (!this.fleet) return this.watchFleet();
    if (!this.fleet.synced) return;
    const { dispatcher, watcher } = this.deps;
    const frozen = this.freeze.all().length > 0;
    const gate = { frozen, policies: this.policies.all(), rollouts: this.records.all(), recorded: true };
    this.deps.reviewPolicies(gate.policies, this.fleet.catalog());
    for (const rollout of inputsIn({ gate, catalog: this.fleet.catalog(), watcher })) {
      const ref = refOfTrack(rollout.track);
      const inputs = rolloutDigest(rollout);
      if (rollout.record) {
        this.announced.delete(workflowIdOf(ref));
        dispatcher.observe(ref, rollout.record, inputs, { trigger });
      } else if (this.announced.get(workflowIdOf(ref)) !== inputs) {
        this.announced.set(workflowIdOf(ref), inputs);
        dispatcher.notify(ref, trigger ?? 'no record');
      }
    }
  }

  private recordChanged(record: Rollout, previous?: Rollout): void {
    const [newest, known] = [record, previous].map((each) => each?.status?.outbox?.pending.at(-1)?.id);
    if (newest && newest !== known)
      this.deps.dispatcher.notify(notificationRefOf(trackOfRecord(record)), 'notifications to send');
    if (previous && gateDigest(record) !== gateDigest(previous))
      this.gateMoved(`rollout ${record.spec.module}/${record.spec.channel}`);
    else this.refresh();
  }

  /** Only a Kyma with a run can be about to change its version, or be blocked by the gate. */
  private gateMoved(reason: string | Trigger): void {
    this.refresh(typeof reason === 'string' ? { reason } : reason);
    this.eachKyma(
      (kyma) => convergedOf(kyma) ?? this.deps.dispatcher.notify(kymaRef(kyma), reason, { fleetWide: true }),
    );
  }

  /** Any Kyma may have been held back. The sweep finds those that this misses. */
  private gateOpened(reason: string): void {
    this.refresh({ reason });
    const { dispatcher, spreadMs } = this.deps;
    this.eachKyma((kyma) =>
      dispatcher.notify(kymaRef(kyma), reason, { delayMs: Math.random() * spreadMs, fleetWide: true }),
    );
  }

  private eachKyma(act: (kyma: KubeObject) => unknown): void {
    const kymas = this.fleet?.kymas;
    kymas?.synced.then(() => kymas.all().forEach(act)).catch(() => undefined);
  }

  private kymaChanged(kyma: KubeObject, previous: KubeObject): void {
    const converged = !!convergedOf(kyma) && !convergedOf(previous);
    if (converged || (holdOf(previous) && !holdOf(kyma))) this.isBack(kyma);
  }

  /** A record lists only the first few deferred clusters. The sweep catches up the rest. */
  private isBack({ metadata }: KubeObject): void {
    const name = `${metadata.namespace}/${metadata.name}`;
    for (const record of this.records.all()) {
      const { deferred = [], failed = [] } = record.status ?? {};
      if ([...deferred, ...failed].some(({ cluster }) => cluster === name))
        this.deps.dispatcher.notify(refOfTrack(trackOfRecord(record)), `${name} is back`);
    }
  }
}
