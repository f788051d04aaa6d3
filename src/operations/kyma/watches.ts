// Watches what a Kyma depends on in the control plane, and tells the dispatcher which Kymas that concerns.
import { accessSecretsAmong } from './rules/access.js';
import { type CatalogEntry, isMandatorySource, isMeta } from './rules/catalog.js';
import { catalogDigest, entryDigest, inputsDigest, isLeftAlone } from './rules/inputs.js';
import { controlPlaneNamespace, kymaKinds, labels, managedBy } from './rules/names.js';
import { injectingModule } from './rules/render.js';
import type { KymaSettings } from './rules/settings.js';
import type { Kyma } from './rules/types.js';
import { convergedOf } from '../../engine/annotations.js';
import { isDeleting, keyOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { admissionsOn } from '../rollout/rules/admission.js';
import type { Kind, KubeClient, KubeObject, Watched, WatchOptions } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import type { Logger } from '../../lib/log.js';
import {
  isForeignManifestChange,
  isForeignManifestDeletion,
  slimManifest,
} from './rules/manifest-changes.js';
import type { Dispatcher, NotifyOptions } from '../../engine/dispatcher/types.js';

interface KymaTriggerDeps {
  controlPlane: KubeClient;
  dispatcher: Dispatcher;
  log: Logger;
  signal: AbortSignal;
  settings: Pick<KymaSettings, 'scope' | 'digest' | 'remote' | 'pullSecret'>;
  /** A change that reaches the whole fleet is spread over this long. */
  spreadMs: number;
}

const kymaRef = (namespace: string | undefined, name: string): ObjectRef => ({
  kind: 'kyma',
  namespace: namespace ?? '',
  name,
});

const withoutManagedFields = <T extends KubeObject>(object: T): T => ({
  ...object,
  metadata: { ...object.metadata, managedFields: undefined },
});

/** A Secret's annotations can hold its whole content, which has no place in this process. */
const slimSecret = ({ apiVersion, kind, metadata }: KubeObject): KubeObject => ({
  apiVersion,
  kind,
  metadata: { ...metadata, annotations: undefined, managedFields: undefined },
});

/** A rollout lets clusters through by the dozen. */
const admissionsDiffer = (kyma: Kyma, previous: KubeObject): boolean =>
  digestOf(admissionsOn(kyma)) !== digestOf(admissionsOn(previous));

export class KymaTriggers {
  private readonly catalogEntries = new Map<string, string>();
  private readonly secretsByKyma = new Map<string, Map<string, KubeObject>>();
  private catalog = '';
  private kymas?: Watched<Kyma>;
  /** Until every watch has synced, inputs are incomplete and nothing is judged by them. */
  private synced = false;

  constructor(private readonly deps: KymaTriggerDeps) {}

  async start(): Promise<void> {
    const { dispatcher, settings } = this.deps;
    const kymas = this.watch<Kyma>(kymaKinds.Kyma, {
      keep: withoutManagedFields,
      // New clusters may come by the thousand, as when a landscape moves to Pawl.
      changed: (kyma, previous) =>
        this.observe(
          kyma,
          previous ? { hasDeadline: admissionsDiffer(kyma, previous) } : { fleetWide: true },
        ),
      deleted: ({ metadata }) => {
        dispatcher.forget(kymaRef(metadata.namespace, metadata.name));
        dispatcher.notify(kymaRef(metadata.namespace, metadata.name), 'deleted');
      },
    });
    this.kymas = kymas;
    const manifests = this.watch(kymaKinds.Manifest, {
      hasLabels: [labels.kymaName],
      keep: slimManifest,
      changed: (manifest, previous) =>
        this.manifestChanged(manifest, (settled) => isForeignManifestChange(manifest, previous, settled)),
      deleted: (manifest) => this.manifestChanged(manifest, () => isForeignManifestDeletion(manifest)),
    });
    const secrets = this.watch(kinds.Secret, {
      metadataOnly: true,
      keep: slimSecret,
      changed: (secret, previous) => this.secretChanged(secret, previous),
      deleted: (secret) => this.secretChanged(undefined, secret),
    });
    const catalogs = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map((kind) =>
      this.watch<CatalogEntry>(kind, {
        changed: (entry, previous) => this.catalogChanged(entry, previous, false),
        deleted: (entry) => this.catalogChanged(entry, entry, true),
      }),
    );
    await Promise.all([kymas, manifests, secrets, ...catalogs].map(({ synced }) => synced));

    this.synced = true;
    this.catalog = catalogDigest(this.catalogEntries.values());
    for (const kyma of kymas.all()) this.observe(kyma, { fleetWide: true });
    for (const manifest of manifests.all()) {
      const name = manifest.metadata.labels?.[labels.kymaName] ?? '';
      if (!kymas.get(name, manifest.metadata.namespace) || isDeleting(manifest))
        this.manifestChanged(manifest, () => true);
    }
    this.deps.log.info({ kymas: kymas.all().length, namespace: settings.scope }, 'watching Kymas');
  }

  private watch<T extends KubeObject>(kind: Kind, options: Omit<WatchOptions<T>, 'signal'>): Watched<T> {
    const { controlPlane, settings, signal, log } = this.deps;
    const failed = (error: Error): void =>
      log.warn({ kind: kind.kind, error: error.message }, 'a watch failed, and is starting again');
    return controlPlane.watch<T>(kind, { namespace: settings.scope, signal, failed, ...options });
  }

  private observe(kyma: Kyma, options?: NotifyOptions): void {
    if (!this.synced) return;
    const { dispatcher, settings } = this.deps;
    const ref = kymaRef(kyma.metadata.namespace, kyma.metadata.name);
    const candidates = settings.remote ? [...(this.secretsByKyma.get(ref.name)?.values() ?? [])] : [];
    const inputs = {
      accessSecrets: accessSecretsAmong(candidates, ref),
      catalog: this.catalog,
      settings: settings.digest,
    };
    dispatcher.observe(ref, kyma, inputsDigest(kyma, inputs), { ...options, unannotated: isLeftAlone(kyma) });
  }

  /** `isForeign` is told whether the Kyma has converged, in which case no run of ours is writing. */
  private manifestChanged({ metadata }: KubeObject, isForeign: (settled: boolean) => boolean): void {
    const name = metadata.labels?.[labels.kymaName];
    if (!this.synced || !name) return;
    const kyma = this.kymas?.get(name, metadata.namespace);
    if (isForeign(!kyma || !!convergedOf(kyma)))
      this.deps.dispatcher.notify(kymaRef(metadata.namespace, name), `Manifest ${metadata.name}`);
  }

  private secretChanged(secret: KubeObject | undefined, previous: KubeObject | undefined): void {
    const claimedBy = ({ metadata }: KubeObject): string =>
      metadata.labels?.[labels.kymaName] ?? metadata.name;
    if (previous) {
      const known = this.secretsByKyma.get(claimedBy(previous));
      known?.delete(keyOf(previous));
      if (known?.size === 0) this.secretsByKyma.delete(claimedBy(previous));
    }
    if (secret) {
      const known = this.secretsByKyma.get(claimedBy(secret)) ?? new Map<string, KubeObject>();
      this.secretsByKyma.set(claimedBy(secret), known.set(keyOf(secret), secret));
    }
    if (!this.synced) return;

    const versions = [secret, previous].filter((version) => version !== undefined);
    const names = new Set(versions.map(claimedBy));
    const isCopiedOut = ({ metadata }: KubeObject): boolean =>
      metadata.namespace === controlPlaneNamespace &&
      (metadata.name === this.deps.settings.pullSecret ||
        metadata.labels?.[labels.moduleName] === injectingModule);
    const copiedOut = versions.some(isCopiedOut);
    for (const kyma of this.kymas?.all() ?? []) {
      const { name, namespace } = kyma.metadata;
      if (names.has(name)) this.observe(kyma);
      if (copiedOut)
        this.deps.dispatcher.notify(kymaRef(namespace, name), 'a Secret that runtimes get', {
          delayMs: this.delayFor(kyma),
          fleetWide: true,
        });
    }
  }

  private catalogChanged(entry: CatalogEntry, previous: KubeObject | undefined, gone: boolean): void {
    const { name, namespace = '' } = entry.metadata;
    const ref: ObjectRef = { kind: 'mandatory', namespace, name };
    if (!gone && isMandatorySource(entry)) this.deps.dispatcher.observe(ref, entry, entryDigest(entry));
    else this.deps.dispatcher.forget(ref);

    const before = this.catalogEntries.get(keyOf(entry));
    if (gone) this.catalogEntries.delete(keyOf(entry));
    else this.catalogEntries.set(keyOf(entry), entryDigest(entry));
    if (!this.synced || before === this.catalogEntries.get(keyOf(entry))) return;

    this.catalog = catalogDigest(this.catalogEntries.values());
    // A new template usually comes just before the release meta's edit, and must not undo its spread.
    const urgent = (isMeta(entry) || isMandatorySource(entry)) && (gone || isDeleting(entry) || !previous);
    for (const kyma of this.kymas?.all() ?? []) {
      const inUse =
        !isMeta(entry) && kyma.status?.modules?.some(({ template }) => template?.metadata.name === name);
      const ours =
        (kyma.metadata.labels?.[labels.managedBy] ?? managedBy.controlPlane) === managedBy.controlPlane;
      this.observe(kyma, { delayMs: ours && (urgent || inUse) ? 0 : this.delayFor(kyma), fleetWide: true });
    }
  }

  /** A Kyma that is stuck may be waiting for this very change, so it is never held back. */
  private delayFor(kyma: Kyma): number {
    return convergedOf(kyma) || isLeftAlone(kyma) ? Math.random() * this.deps.spreadMs : 0;
  }
}
