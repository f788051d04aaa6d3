// The sets of objects that every runtime gets besides its modules.
import { type Catalog, visibleCatalog } from '../../domain/kyma/catalog.js';
import { kymaKinds, managers } from '../../domain/kyma/names.js';
import type { Part } from '../../domain/kyma/plan.js';
import {
  catalogCopier,
  crdCopy,
  namespaceObject,
  partAnnotation,
  partDigest,
  partManagers,
  pullSecretCopy,
} from '../../domain/kyma/runtime-objects.js';
import type { Kyma } from '../../domain/kyma/types.js';
import { isKind, keyOf, kinds } from '../../domain/objects.js';
import { stagesOf, waitEstablished } from '../../kube/apply/index.js';
import { annotate } from '../../kube/edits.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import { mapLimited } from '../../support/concurrency.js';
import { assertStillOwner } from '../runtime/ownership.js';
import type { KymaDeps } from './deps.js';
import type { Probe } from './probe.js';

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

  shared(): Shared {
    const { store, settings } = this.deps;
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
  async apply(part: Part, kyma: Kyma, desired: KubeObject[], runtime: KubeClient): Promise<void> {
    const replies = new Map<KubeObject, KubeObject>();
    const { foundations, rest, hooks } = stagesOf(desired);
    for (const stage of [foundations, rest, hooks].filter(({ length }) => length > 0)) {
      await assertStillOwner();
      await mapLimited(stage, 8, async (object) => {
        replies.set(object, await runtime.apply(object, { manager: partManagers[part] }));
      });
    }
    const live = desired.map((object) => replies.get(object));
    await waitEstablished(
      runtime,
      [...replies.values()].filter((object) => isKind(object, kinds.CustomResourceDefinition)),
    );
    if (part === 'catalog') await pruneCatalog(runtime, desired);
    await annotate(
      this.deps.controlPlane,
      kyma,
      { [partAnnotation(part)]: partDigest(part, desired, live) },
      'pawl',
    );
  }
}

/** Only what the sync itself once wrote: users may keep templates of their own. */
export async function staleCatalog(runtime: KubeClient, desired: KubeObject[]): Promise<KubeObject[]> {
  const wanted = new Set(desired.map(keyOf));
  const lists = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map((kind) =>
    runtime.list(kind, { metadataOnly: true }),
  );
  return (await Promise.all(lists))
    .flat()
    .filter(
      (live) =>
        !wanted.has(keyOf(live)) &&
        live.metadata.managedFields?.some(({ manager }) => manager === managers.catalog),
    );
}

async function pruneCatalog(runtime: KubeClient, desired: KubeObject[]): Promise<void> {
  const stale = await staleCatalog(runtime, desired);
  if (stale.length > 0) await assertStillOwner();
  await mapLimited(stale, 8, (live) => runtime.delete(live, { uid: live.metadata.uid }));
}
