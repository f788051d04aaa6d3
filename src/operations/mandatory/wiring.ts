import { createMandatory } from '../../activities/mandatory/index.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { kymaDepsOf } from '../kyma/deps.js';
import type { KymaFlags } from '../kyma/flags.js';
import { type CatalogEntry, isMandatorySource } from '../kyma/rules/catalog.js';
import { entryDigest } from '../kyma/rules/inputs.js';
import { kymaKinds } from '../kyma/rules/names.js';
import { settingsOf } from '../kyma/settings.js';
import { sourceOf } from '../kyma/sources.js';

export async function worker(environment: Environment<KymaFlags>): Promise<WorkerParts> {
  const { handler, ...rest } = createMandatory(await kymaDepsOf(environment));
  return { handlers: { mandatory: handler }, ...rest };
}

export async function lead({ flags, cache, dispatcher }: StarterEnvironment<KymaFlags>): Promise<void> {
  function observe(entry: CatalogEntry, gone: boolean): void {
    const ref = { kind: 'mandatory', namespace: entry.metadata.namespace ?? '', name: entry.metadata.name };
    if (!gone && isMandatorySource(entry)) dispatcher.observe(ref, entry, entryDigest(entry));
    else dispatcher.forget(ref);
  }
  const watches = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map((kind) =>
    cache.watch(sourceOf<CatalogEntry>(kind, settingsOf(flags).scope), {
      changed: (entry) => observe(entry, false),
      deleted: (entry) => observe(entry, true),
    }),
  );
  await Promise.all(watches.map(({ synced }) => synced));
}
