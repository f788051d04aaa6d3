// Watches what a Kyma depends on in the control plane, and tells the dispatcher which Kymas that concerns.
import { accessSecretsAmong } from './rules/access.js';
import { type CatalogEntry, isMandatorySource, isMeta } from './rules/catalog.js';
import { admissionTrigger, pinTrigger } from './rules/changes.js';
import { catalogDigest, entryDigest, inputsDigest, isLeftAlone } from './rules/inputs.js';
import { controlPlaneNamespace, kymaKinds, labels, managedBy } from './rules/names.js';
import { injectingModule } from './rules/render.js';
import type { KymaSettings } from './rules/settings.js';
import { lifecycleManagersShare } from './rules/serving.js';
import type { Kyma } from './rules/types.js';
import { convergedOf } from '../../engine/annotations.js';
import { editOfInput } from '../../engine/edits.js';
import { holderOf, type Lease, leaseId, lifecycleManagerRuns } from '../../engine/lease.js';
import { isDeleting, keyOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { admissionsOn } from '../rollout/rules/admission.js';
import type { KubeObject, Watched, WatchHandlers } from '../../lib/kube/types.js';
import type { Source, WatchCache } from '../../engine/cache/watch-cache.js';
import { kymaSourceOf, manifestSourceOf, metadataSourceOf, sourceOf } from './sources.js';
import { digestOf } from '../../lib/digest.js';
import type { Logger } from '../../lib/log.js';
import { isForeignManifestChange, isForeignManifestDeletion } from './rules/manifest-changes.js';
import type { Dispatcher, ObserveOptions } from '../../engine/dispatcher/types.js';

interface KymaTriggerDeps {
  cache: WatchCache;
  dispatcher: Dispatcher;
  log: Logger;
  leaseNamespace?: string;
  settings: Pick<KymaSettings, 'scope' | 'shard' | 'digest' | 'remote' | 'pullSecret' | 'spreadMs'>;
}

const kymaRef = (namespace: string | undefined, name: string): ObjectRef => ({
  kind: 'kyma',
  namespace: namespace ?? '',
  name,
});

const claimedBy = ({ metadata }: KubeObject): string => metadata.labels?.[labels.kymaName] ?? metadata.name;

/** A rollout lets clusters through by the dozen. */
const admissionsDiffer = (kyma: Kyma, previous: KubeObject): boolean =>
  digestOf(admissionsOn(kyma)) !== digestOf(admissionsOn(previous));

export class KymaTriggers {
  private readonly catalogEntries = new Map<string, string>();
  private readonly kymasNamed: (name: string) => Kyma[];
  private readonly secretsClaimedBy: (kymaName: string) => KubeObject[];
  private catalog = '';
  private kymas?: Watched<Kyma>;
  private lease?: Watched<Lease>;
  /** Until every watch has synced, inputs are incomplete and nothing is judged by them. */
  private synced = false;

  constructor(private readonly deps: KymaTriggerDeps) {
    const { cache, settings } = deps;
    this.kymasNamed = cache.index(kymaSourceOf(settings), ({ metadata }) => metadata.name);
    this.secretsClaimedBy = cache.index(metadataSourceOf(kinds.Secret, settings.scope), claimedBy);
  }

  async start(): Promise<void> {
    const { dispatcher, settings } = this.deps;
    const namespace = settings.scope;
    const kymas = this.watch(kymaSourceOf(settings), {
      changed: (kyma, previous) =>
        this.observe(kyma, {
          hasDeadline: previous && admissionsDiffer(kyma, previous),
          trigger: previous && (pinTrigger(kyma, previous) ?? admissionTrigger(kyma, previous)),
        }),
      deleted: (kyma) => {
        const ref = kymaRef(kyma.metadata.namespace, kyma.metadata.name);
        dispatcher.forget(ref);
        // A Kyma that moves to another shard looks deleted, and they move by the thousand.
        dispatcher.notify(ref, isDeleting(kyma) ? 'deleted' : 'moved or deleted', {
          hasDeadline: !isDeleting(kyma),
        });
      },
    });
    this.kymas = kymas;
    const manifests = this.watch(manifestSourceOf(settings), {
      changed: (manifest, previous) =>
        this.manifestChanged(manifest, (settled) => isForeignManifestChange(manifest, previous, settled)),
      deleted: (manifest) => this.manifestChanged(manifest, () => isForeignManifestDeletion(manifest)),
    });
    const secrets = this.watch(metadataSourceOf(kinds.Secret, namespace), {
      changed: (secret, previous) => this.secretChanged(secret, previous),
      deleted: (secret) => this.secretChanged(undefined, secret),
    });
    const catalogs = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map((kind) =>
      this.watch(sourceOf<CatalogEntry>(kind, namespace), {
        changed: (entry, previous) => this.catalogChanged(entry, previous, false),
        deleted: (entry) => this.catalogChanged(entry, entry, true),
      }),
    );
    if (settings.shard) this.lease = this.watchLease();
    await Promise.all([kymas, manifests, secrets, ...catalogs, this.lease].map(async (each) => each?.synced));

    this.synced = true;
    this.catalog = catalogDigest(this.catalogEntries.values());
    for (const kyma of kymas.all()) this.observe(kyma);
    for (const manifest of manifests.all()) {
      const name = manifest.metadata.labels?.[labels.kymaName] ?? '';
      if (!kymas.get(name, manifest.metadata.namespace) || isDeleting(manifest))
        this.manifestChanged(manifest, () => true);
    }
    this.deps.log.info({ kymas: kymas.all().length, namespace: settings.scope }, 'watching Kymas');
  }

  private watch<T extends KubeObject>(source: Source<T>, handlers: WatchHandlers<T>): Watched<T> {
    const failed = (error: Error): void =>
      this.deps.log.warn(
        { kind: source.kind.kind, error: error.message },
        'a watch failed, and is starting again',
      );
    return this.deps.cache.watch(source, { ...handlers, failed });
  }

  /** What was left to Lifecycle Manager is this shard's once Pawl has its Lease, and the other way round. */
  private watchLease(): Watched<Lease> {
    const { dispatcher, leaseNamespace = controlPlaneNamespace } = this.deps;
    const changed = (lease: Lease, previous: Lease | undefined): void => {
      if (!this.synced || holderOf(lease)?.program === holderOf(previous)?.program) return;
      for (const kyma of this.kymas?.all().filter(lifecycleManagersShare) ?? []) {
        this.observe(kyma);
        if (!convergedOf(kyma) || isDeleting(kyma))
          dispatcher.notify(kymaRef(kyma.metadata.namespace, kyma.metadata.name), 'the Lease changed hands', {
            fleetWide: true,
          });
      }
    };
    return this.watch<Lease>({ kind: kinds.Lease, ...leaseId(leaseNamespace).metadata }, { changed });
  }

  private observe(kyma: Kyma, options?: ObserveOptions): void {
    if (!this.synced) return;
    const { dispatcher, settings } = this.deps;
    const ref = kymaRef(kyma.metadata.namespace, kyma.metadata.name);
    const candidates = settings.remote ? this.secretsClaimedBy(ref.name) : [];
    const inputs = {
      accessSecrets: accessSecretsAmong(candidates, ref),
      catalog: this.catalog,
      settings: settings.digest,
    };
    const isTheirs = !!lifecycleManagersShare(kyma) && lifecycleManagerRuns(holderOf(this.lease?.all()[0]));
    const unannotated = isLeftAlone(kyma) || isTheirs;
    dispatcher.observe(ref, kyma, inputsDigest(kyma, inputs), { ...options, unannotated });
  }

  /** `isForeign` is told whether the Kyma has converged, in which case no run of ours is writing. */
  private manifestChanged({ metadata }: KubeObject, isForeign: (settled: boolean) => boolean): void {
    const name = metadata.labels?.[labels.kymaName];
    if (!this.synced || !name) return;
    const kyma = this.kymas?.get(name, metadata.namespace);
    if (isForeign(!kyma || !!convergedOf(kyma)))
      this.deps.dispatcher.notify(kymaRef(metadata.namespace, name), `Manifest ${metadata.name}`, {
        fleetWide: !kyma,
      });
  }

  private secretChanged(secret: KubeObject | undefined, previous: KubeObject | undefined): void {
    if (!this.synced) return;

    const versions = [secret, previous].filter((version) => version !== undefined);
    const names = new Set(versions.map(claimedBy));
    const isCopiedOut = ({ metadata }: KubeObject): boolean =>
      metadata.namespace === controlPlaneNamespace &&
      (metadata.name === this.deps.settings.pullSecret ||
        metadata.labels?.[labels.moduleName] === injectingModule);
    const trigger = editOfInput('Secret', secret, previous);
    for (const kyma of [...names].flatMap(this.kymasNamed)) this.observe(kyma, { trigger });
    if (!versions.some(isCopiedOut)) return;
    for (const kyma of this.kymas?.all() ?? []) {
      const { name, namespace } = kyma.metadata;
      const options = { delayMs: this.delayFor(kyma), fleetWide: true };
      this.deps.dispatcher.notify(kymaRef(namespace, name), 'a Secret that runtimes get', options);
    }
  }

  private catalogChanged(entry: CatalogEntry, previous: KubeObject | undefined, gone: boolean): void {
    const { name } = entry.metadata;
    const before = this.catalogEntries.get(keyOf(entry));
    if (gone) this.catalogEntries.delete(keyOf(entry));
    else this.catalogEntries.set(keyOf(entry), entryDigest(entry));
    if (!this.synced || before === this.catalogEntries.get(keyOf(entry))) return;

    this.catalog = catalogDigest(this.catalogEntries.values());
    const trigger = editOfInput(
      isMeta(entry) ? 'ModuleReleaseMeta' : 'ModuleTemplate',
      gone ? undefined : entry,
      previous,
    );
    // A new template usually comes just before the release meta's edit, and must not undo its spread.
    const urgent = (isMeta(entry) || isMandatorySource(entry)) && (gone || isDeleting(entry) || !previous);
    for (const kyma of this.kymas?.all() ?? []) {
      const inUse =
        !isMeta(entry) && kyma.status?.modules?.some(({ template }) => template?.metadata.name === name);
      const ours =
        (kyma.metadata.labels?.[labels.managedBy] ?? managedBy.controlPlane) === managedBy.controlPlane;
      this.observe(kyma, {
        delayMs: ours && (urgent || inUse) ? 0 : this.delayFor(kyma),
        fleetWide: true,
        trigger,
      });
    }
  }

  /** An unconverged Kyma may be waiting for this change, so it is signalled without the random delay. */
  private delayFor(kyma: Kyma): number {
    return convergedOf(kyma) || isLeftAlone(kyma) ? Math.random() * this.deps.settings.spreadMs : 0;
  }
}
