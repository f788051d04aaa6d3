// The sets of objects that every runtime gets besides its modules.
import { type Catalog, visibleCatalog } from '../../operations/kyma/rules/catalog.js';
import { kymaKinds, managers } from '../../operations/kyma/rules/names.js';
import type { Part } from '../../operations/kyma/rules/plan.js';
import {
  catalogCopier,
  catalogFingerprintAnnotation,
  catalogFingerprintOf,
  crdCopy,
  namespaceObject,
  partAnnotation,
  partDigest,
  partManagers,
  pullSecretCopy,
} from '../../operations/kyma/rules/runtime-objects.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { keyOf } from '../../lib/kube/objects.js';
import { applyInStages, type CheckOptions, deleteInWaves, type Kept } from '../../lib/kube/apply/index.js';
import { annotate } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { assertStillOwner } from '../runner/ownership.js';
import type { KymaDeps } from './deps.js';
import { noteKept } from './kept.js';
import type { Probe } from './probe.js';
import { refOf } from './report.js';

/** What many Kymas have in common. Each is read at most once, and only if asked for. */
export interface Shared {
  catalog(): Promise<Catalog>;
  crds(): Promise<KubeObject[]>;
  pullSecret(): Promise<KubeObject[]>;
}

export function once<T>(load: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => (result ??= load());
}

export type SyncedPart = Exclude<Part, 'watcher'>;

export class Parts {
  private readonly catalogCopy: (source: KubeObject) => KubeObject;

  constructor(private readonly deps: KymaDeps) {
    this.catalogCopy = catalogCopier(deps.settings.syncNamespace);
  }

  shared(store = this.deps.store): Shared {
    const { settings } = this.deps;
    return {
      catalog: once(() => store.catalog()),
      crds: once(async () => (await store.crds()).map(crdCopy)),
      pullSecret: once(async () =>
        settings.pullSecret ? [pullSecretCopy(await store.pullSecret(settings.pullSecret))] : [],
      ),
    };
  }

  async desired(part: SyncedPart, kyma: Kyma, shared: Shared): Promise<KubeObject[]> {
    if (part === 'namespace') return [namespaceObject];
    if (part !== 'catalog') return shared[part]();
    const { metas, templates } = visibleCatalog(
      await shared.catalog(),
      kyma,
      this.deps.settings.restrictedModules,
    );
    return [...templates, ...metas].map(this.catalogCopy);
  }

  async holds(part: Part, kyma: Kyma, desired: KubeObject[], probe: Probe): Promise<boolean> {
    const applied = kyma.metadata.annotations?.[partAnnotation(part)];
    return !!applied && applied === partDigest(part, desired, desired.map(await probe.find(desired)));
  }

  /** Applies a part and records how it then looked, for the probe to compare with. */
  async apply(part: Part, kyma: Kyma, desired: KubeObject[], more?: Record<string, string>): Promise<void> {
    await assertStillOwner();
    const { client } = await this.deps.runtimes.claim(refOf(kyma));
    const options = { ...applyOptionsOf(part, kyma), beforeStage: assertStillOwner };
    const live = await (part === 'catalog'
      ? this.applyCatalog(client, kyma, desired, options)
      : applyInStages(client, desired, options));
    await assertStillOwner();
    const annotations = {
      ...more,
      ...(part === 'catalog' && { [catalogFingerprintAnnotation]: catalogFingerprintOf(live) }),
      [partAnnotation(part)]: partDigest(part, desired, live),
    };
    await annotate(this.deps.controlPlane, kyma, annotations, 'pawl');
  }

  /** A release changes two entries of hundreds, so the rest are left alone unless some copy has drifted. */
  private async applyCatalog(
    runtime: KubeClient,
    kyma: Kyma,
    desired: KubeObject[],
    options: CheckOptions,
  ): Promise<KubeObject[]> {
    const copies = await catalogCopies(runtime);
    const intact = kyma.metadata.annotations?.[catalogFingerprintAnnotation] === catalogFingerprintOf(copies);
    // The entries stand each alone, and the control plane has taken them under the same CRDs.
    const live = await applyInStages(runtime, desired, {
      ...options,
      checked: true,
      intact: intact ? copies : [],
    });
    if (staleAmong(copies, desired).length > 0) {
      // `desired` may be from the cache, which must not decide a deletion.
      const wanted = [...desired, ...(await this.desired('catalog', kyma, this.shared()))];
      await noteKept(this.deps, refOf(kyma), 'catalog', await pruneCatalog(runtime, wanted));
    }
    return live;
  }
}

/** The Kyma's UID keys the digests of content, because the runtime never learns it. */
export const applyOptionsOf = (part: Part, kyma: Kyma): CheckOptions => ({
  manager: partManagers[part],
  digestKey: kyma.metadata.uid,
});

/** Users may keep templates of their own. */
export const isCatalogCopy = ({ metadata }: KubeObject): boolean =>
  !!metadata.managedFields?.some(({ manager }) => manager === managers.catalog);

async function catalogCopies(runtime: KubeClient): Promise<KubeObject[]> {
  const lists = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map(
    async (kind) => (await runtime.list(kind, { metadataOnly: true }).catch(ignoreAbsent)) ?? [],
  );
  return (await Promise.all(lists)).flat().filter(isCatalogCopy);
}

function staleAmong(copies: KubeObject[], desired: KubeObject[]): KubeObject[] {
  const wanted = new Set(desired.map(keyOf));
  return copies.filter((live) => !wanted.has(keyOf(live)));
}

export const staleCatalog = async (runtime: KubeClient, desired: KubeObject[]): Promise<KubeObject[]> =>
  staleAmong(await catalogCopies(runtime), desired);

export async function pruneCatalog(runtime: KubeClient, desired: KubeObject[]): Promise<Kept[]> {
  const options = { beforeStage: assertStillOwner, spare: (live: KubeObject) => !isCatalogCopy(live) };
  return (await deleteInWaves(runtime, await staleCatalog(runtime, desired), options)).kept;
}
