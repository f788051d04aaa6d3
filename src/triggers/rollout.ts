// Watches policies, the freeze and rollouts' records. Admissions need nothing here: they are a Kyma's input.
import type { Catalog } from '../domain/kyma/catalog.js';
import { kymaKinds } from '../domain/kyma/names.js';
import type { ModuleReleaseMeta, ModuleTemplate } from '../domain/kyma/types.js';
import { convergedOf, holdOf } from '../domain/marks.js';
import { kinds } from '../domain/objects.js';
import { type ObjectRef, workflowIdOf } from '../domain/operation.js';
import { forbiddenNote } from '../domain/rollout/gate.js';
import { briefsIn, rolloutInputs } from '../domain/rollout/inputs.js';
import { modulesOf } from '../domain/rollout/policy.js';
import { freezeId, refOfTrack, type Rollout, rolloutKinds, trackOfRecord } from '../domain/rollout/types.js';
import { isForbidden, UnknownKindError } from '../kube/errors.js';
import type { Kind, KubeClient, KubeObject, Watched, WatchOptions } from '../kube/types.js';
import { digestOf } from '../support/digest.js';
import type { Logger } from '../support/log.js';
import type { Notifier } from './types.js';

interface RolloutTriggerDeps {
  controlPlane: KubeClient;
  notifier: Notifier;
  log: Logger;
  signal: AbortSignal;
  scope?: string;
  /** A change that reaches the whole fleet is spread over this long. */
  spreadMs: number;
}

/** A plan reads the gate first and marks its Kyma unconverged last, and takes no longer than this. */
const longestPlanMs = 60_000;

const kymaRef = ({ metadata }: KubeObject): ObjectRef => ({
  kind: 'kyma',
  namespace: metadata.namespace ?? '',
  name: metadata.name,
});

/** What in a record decides the gate for clusters that are already on their way. */
const gateDigest = (record: Rollout | undefined): string =>
  digestOf([
    record?.status?.state,
    record?.status?.target,
    record?.status?.lastGood,
    !!record && !!holdOf(record),
  ]);

export class RolloutTriggers {
  private readonly freeze: Watched<KubeObject>;
  private readonly policies: Watched<KubeObject>;
  private readonly records: Watched<Rollout>;
  /** Begun only once there is a policy or a record, so that a fleet without them pays nothing. */
  private fleet?: { catalog(): Catalog; kymas: Watched<KubeObject>; synced: boolean };
  /** The inputs that each track without a record was last signalled for. */
  private readonly announced = new Map<string, string>();
  /** When a record last got its first last good version, which first installs wait for. */
  private begunAt = 0;

  constructor(private readonly deps: RolloutTriggerDeps) {
    this.freeze = this.watch(kinds.ConfigMap, {
      ...freezeId.metadata,
      changed: (_freeze, previous) => previous ?? this.gateMoved('frozen'),
      deleted: () => this.gateOpened('unfrozen'),
    });
    this.policies = this.watch(rolloutKinds.RolloutPolicy, {
      changed: (policy, previous) =>
        previous && digestOf(modulesOf(policy)) !== digestOf(modulesOf(previous))
          ? this.gateOpened('a policy covers other modules')
          : this.refresh(),
      deleted: () => this.gateOpened('a policy was deleted'),
    });
    this.records = this.watch<Rollout>(rolloutKinds.Rollout, {
      changed: (record, previous) => {
        if (this.fleet?.synced && record.status?.lastGood && !previous?.status?.lastGood)
          this.begunAt = Date.now();
        if (gateDigest(record) === gateDigest(previous)) this.refresh();
        else this.gateMoved(`rollout ${record.metadata.name}`);
      },
      deleted: (record) => {
        deps.notifier.forget(refOfTrack(trackOfRecord(record)));
        this.refresh();
      },
    });
  }

  private watch<T extends KubeObject>(kind: Kind, options: Omit<WatchOptions<T>, 'signal'>): Watched<T> {
    const { controlPlane, scope, signal, log } = this.deps;
    let refused = false;
    // Neither the CRDs nor the rights need be there, and the watch picks up when they come.
    const failed = (error: Error): void => {
      if (error instanceof UnknownKindError) return;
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
    const refresh = (): void => this.refresh();
    const handlers = { changed: refresh, deleted: refresh };
    const metas = this.watch<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, handlers);
    const templates = this.watch<ModuleTemplate>(kymaKinds.ModuleTemplate, handlers);
    const kymas = this.watch(kymaKinds.Kyma, {
      metadataOnly: true,
      keep: (kyma) => ({ ...kyma, metadata: { ...kyma.metadata, managedFields: undefined } }),
      changed: (kyma, previous) => previous && this.kymaChanged(kyma, previous),
    });
    const catalog = (): Catalog => ({ metas: metas.all(), templates: templates.all() });
    const fleet = { catalog, kymas, synced: false };
    this.fleet = fleet;
    const watches = [metas, templates, kymas, this.freeze, this.policies, this.records];
    Promise.all(watches.map(({ synced }) => synced)).then(
      () => {
        fleet.synced = true;
        this.refresh();
      },
      () => undefined,
    );
  }

  private refresh(): void {
    if (!this.fleet) return this.watchFleet();
    if (!this.fleet.synced) return;
    const { notifier } = this.deps;
    const frozen = this.freeze.all().length > 0;
    const gate = { frozen, policies: this.policies.all(), rollouts: this.records.all() };
    for (const brief of briefsIn(gate, this.fleet.catalog())) {
      const ref = refOfTrack(brief.track);
      const inputs = rolloutInputs(brief);
      if (brief.record) {
        this.announced.delete(workflowIdOf(ref));
        notifier.observe(ref, brief.record, inputs);
      } else if (this.announced.get(workflowIdOf(ref)) !== inputs) {
        this.announced.set(workflowIdOf(ref), inputs);
        notifier.notify(ref, 'no record');
      }
    }
  }

  /** Only a Kyma with a run can be about to change its version, or be waiting for a first one. */
  private gateMoved(reason: string): void {
    this.refresh();
    this.eachKyma((kyma) => convergedOf(kyma) ?? this.deps.notifier.notify(kymaRef(kyma), reason));
  }

  /** Any Kyma may have been held back. The sweep finds those that this misses. */
  private gateOpened(reason: string): void {
    this.refresh();
    const { notifier, spreadMs } = this.deps;
    this.eachKyma((kyma) =>
      notifier.notify(kymaRef(kyma), reason, { delayMs: Math.random() * spreadMs, fleetWide: true }),
    );
  }

  private eachKyma(act: (kyma: KubeObject) => unknown): void {
    const kymas = this.fleet?.kymas;
    kymas?.synced.then(() => kymas.all().forEach(act)).catch(() => undefined);
  }

  private kymaChanged(kyma: KubeObject, previous: KubeObject): void {
    const [was, is] = [!!convergedOf(previous), !!convergedOf(kyma)];
    if (is && !was) this.isBack(kyma);
    if (was && !is && Date.now() < this.begunAt + longestPlanMs)
      this.deps.notifier.notify(kymaRef(kyma), 'a rollout record was begun');
  }

  /** A record lists only the first few deferred clusters. The sweep catches up the rest. */
  private isBack({ metadata }: KubeObject): void {
    const name = `${metadata.namespace}/${metadata.name}`;
    for (const record of this.records.all()) {
      const { deferred = [], failed = [] } = record.status ?? {};
      if ([...deferred, ...failed].some(({ cluster }) => cluster === name))
        this.deps.notifier.notify(refOfTrack(trackOfRecord(record)), `${name} has converged`);
    }
  }
}
