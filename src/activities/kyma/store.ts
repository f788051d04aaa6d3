import type { Catalog } from '../../operations/kyma/rules/catalog.js';
import {
  type InventoryRecord,
  recordAnnotation,
  recordOf,
  toSynced,
} from '../../operations/kyma/rules/inventory.js';
import { controlPlaneNamespace, kymaKinds, labels, managers } from '../../operations/kyma/rules/names.js';
import { injectingModule } from '../../operations/kyma/rules/render.js';
import { syncedCrds } from '../../operations/kyma/rules/runtime-objects.js';
import type { KymaSettings } from '../../operations/kyma/rules/settings.js';
import type {
  Kyma,
  Manifest,
  ManifestStatus,
  ModuleReleaseMeta,
  ModuleTemplate,
} from '../../operations/kyma/rules/types.js';
import { describe, idOf, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { shardOf } from '../../engine/shards.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';
import type {
  KubeClient,
  KubeObject,
  ListOptions,
  ObjectId,
  ReadOptions,
  Secret,
} from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import type { ErrorClass } from '../../lib/error-classes.js';
import { PawlError } from '../../lib/errors.js';
import { readGate } from '../rollout/gate.js';
import { VersionedCache } from '../../lib/kube/versioned-cache.js';

const catalogRounds = 5;

const listManifests = (
  client: KubeClient,
  { name, namespace }: ObjectRef,
  options: ListOptions,
): Promise<Manifest[]> =>
  client.list<Manifest>(kymaKinds.Manifest, { namespace, labels: { [labels.kymaName]: name }, ...options });

const versionsOf = (objects: KubeObject[]): string =>
  objects.map(({ metadata }) => `${metadata.uid}@${metadata.resourceVersion}`).join();

/** The control plane's Kymas, Manifests and catalog. Only the reads that say so use `cached`. */
export class KymaStore {
  private readonly cache: VersionedCache;
  private readonly crdCache: VersionedCache;
  private lastMetas: ModuleReleaseMeta[] = [];

  constructor(
    private readonly client: KubeClient,
    private readonly settings: Pick<KymaSettings, 'scope' | 'shard' | 'restrictedModules'>,
    private readonly cached = client,
  ) {
    this.cache = new VersionedCache(client);
    this.crdCache = new VersionedCache(cached);
  }

  kyma({ name, namespace }: ObjectRef): Promise<Kyma | undefined> {
    return this.client.get<Kyma>(idOf(kymaKinds.Kyma, name, namespace));
  }

  async requireKyma(ref: ObjectRef): Promise<Kyma> {
    const kyma = await this.kyma(ref);
    if (!kyma) throw new PawlError('NotFound', `Kyma ${ref.namespace}/${ref.name} is gone`);
    return kyma;
  }

  /** Certainly all of a Kyma's Manifests. The server may have to read the whole fleet's to answer. */
  everyManifest(ref: ObjectRef): Promise<Manifest[]> {
    return listManifests(this.client, ref, {});
  }

  /** From the cache: as they were a moment ago, and no earlier than `since` was written. */
  recentManifests(ref: ObjectRef, since?: Manifest): Promise<Manifest[]> {
    // The cache has only this shard's, and those of a Kyma that is gone may be any shard's.
    if (since && shardOf(since) !== this.settings.shard) return this.everyManifest(ref);
    return listManifests(this.cached, ref, { cached: { since: since?.metadata.resourceVersion } });
  }

  /** For deletions. As they are now: only one made a moment ago, after `since`, and not `expected`, can be missing. */
  async manifests(ref: ObjectRef, expected: (string | undefined)[], since?: Manifest): Promise<Manifest[]> {
    const cached = { since: since?.metadata.resourceVersion };
    const listed = await listManifests(this.client, ref, { cached, metadataOnly: true });
    return this.readManifests(ref, [...listed.map(({ metadata }) => metadata.name), ...expected]);
  }

  /** Those that the cache names or that are `expected`. Each is read again, unless it is at a `known` version. */
  async knownManifests(
    ref: ObjectRef,
    expected: (string | undefined)[],
    known: Record<string, string | undefined> = {},
  ): Promise<Manifest[]> {
    const listed = await this.recentManifests(ref);
    const current = listed.filter(({ metadata }) => known[metadata.name] === metadata.resourceVersion);
    return this.readManifests(ref, [...listed.map(({ metadata }) => metadata.name), ...expected], current);
  }

  meta(module: string, namespace: string): Promise<ModuleReleaseMeta | undefined> {
    return this.client.get<ModuleReleaseMeta>(idOf(kymaKinds.ModuleReleaseMeta, module, namespace));
  }

  manifest({ namespace }: ObjectRef, name: string): Promise<Manifest | undefined> {
    return this.client.get<Manifest>(idOf(kymaKinds.Manifest, name, namespace));
  }

  /**
   * The catalog as it was at one moment: the release metas were the same before and after the templates were
   * read. Otherwise a meta could name a template that a release had yet to add, or had just removed.
   */
  async catalog(): Promise<Catalog> {
    const options = { namespace: this.settings.scope };
    let before = this.lastMetas;
    for (let round = 1; ; round++) {
      const templates = await this.cache.list<ModuleTemplate>(kymaKinds.ModuleTemplate, options);
      const metas = await this.cache.list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, options);
      this.lastMetas = metas;
      // Edits that never pause must not stop every plan. A template is added before its meta names it.
      if (versionsOf(metas) === versionsOf(before) || round === catalogRounds)
        return { metas: before, templates };
      before = metas;
    }
  }

  gate(): Promise<Gate> {
    return readGate({ client: this.client, cache: this.cache, namespace: this.settings.scope });
  }

  async template({ name, namespace }: { name: string; namespace: string }): Promise<ModuleTemplate> {
    return this.required(idOf(kymaKinds.ModuleTemplate, name, namespace), 'NotInCatalog');
  }

  /** No signal follows a change to these, so a read that is a moment behind misses nothing. */
  crds(): Promise<KubeObject[]> {
    return Promise.all(Object.values(syncedCrds).map((id) => this.required(id, 'NotFound', { cached: {} })));
  }

  pullSecret(name: string): Promise<Secret> {
    return this.required(idOf(kinds.Secret, name, controlPlaneNamespace), 'SecretMissing');
  }

  /** Those of these Secrets that exist. */
  async secrets(names: string[]): Promise<Secret[]> {
    const read = (name: string): Promise<Secret | undefined> =>
      this.client.get<Secret>(idOf(kinds.Secret, name, controlPlaneNamespace));
    return (await Promise.all(names.map(read))).filter((secret) => secret !== undefined);
  }

  async injectableSecrets(): Promise<Secret[]> {
    if (!this.settings.restrictedModules.includes(injectingModule)) return [];
    const selector = { [labels.moduleName]: injectingModule };
    return this.client.list<Secret>(kinds.Secret, { namespace: controlPlaneNamespace, labels: selector });
  }

  /** Changes Pawl's record on a Manifest, and any other annotations with it. Returns the new Manifest. */
  async record(
    manifest: Manifest,
    change: Omit<InventoryRecord, 'uid'>,
    others: Record<string, string> = {},
  ): Promise<Manifest> {
    const { uid = '', annotations: stored } = manifest.metadata;
    const [before, record] = [recordOf(manifest), { ...recordOf(manifest), ...change, uid }];
    const isStored = Object.entries(others).every(([key, value]) => stored?.[key] === value);
    if (isStored && digestOf(record) === digestOf(before)) return manifest;
    const annotations = { ...others, [recordAnnotation]: JSON.stringify(record) };
    return this.client.patch<Manifest>(manifest, { metadata: { uid, annotations } }, { manager: 'pawl' });
  }

  /** A merge patch, because steps and reports write different parts of it at the same time. */
  patchStatus(manifest: Manifest, status: Partial<ManifestStatus>): Promise<Manifest> {
    const patch = {
      metadata: { uid: manifest.metadata.uid },
      status: manifest.status?.state ? status : { state: 'Processing', ...status },
    };
    return this.client.patch<Manifest>(manifest, patch, { manager: managers.applier, subresource: 'status' });
  }

  async setInventory(manifest: Manifest, ids: ObjectId[]): Promise<Manifest> {
    const synced = ids.map(toSynced);
    return digestOf(synced) === digestOf(manifest.status?.synced ?? [])
      ? manifest
      : this.patchStatus(manifest, { synced });
  }

  private async readManifests(
    ref: ObjectRef,
    names: (string | undefined)[],
    current: Manifest[] = [],
  ): Promise<Manifest[]> {
    const found = await mapLimited([...new Set(names)].sort(), 8, async (name) =>
      name ? (current.find(({ metadata }) => metadata.name === name) ?? this.manifest(ref, name)) : undefined,
    );
    return found.filter((each): each is Manifest => each?.metadata.labels?.[labels.kymaName] === ref.name);
  }

  private async required<T extends KubeObject>(
    id: ObjectId,
    errorClass: ErrorClass,
    options?: ReadOptions,
  ): Promise<T> {
    const object = await (options?.cached ? this.crdCache : this.cache).get<T>(id, options);
    if (!object) throw new PawlError(errorClass, `${describe(id)} was not found in the control plane`);
    return object;
  }
}
