import { syncedIds } from '../../domain/kyma/inventory.js';
import { defaultResourceOf } from '../../domain/kyma/manifest.js';
import type { Manifest } from '../../domain/kyma/types.js';
import { groupOf, keyOf } from '../../domain/objects.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { KubeClient, KubeObject, ServedKind } from '../../kube/types.js';

export interface ModuleResources {
  defaultResource?: KubeObject;
  /** Made by someone else, and so not ours to delete. */
  users: KubeObject[];
}

/** An upgrade can end a version between the discovery and the list, and then the objects are at another. */
async function listAtAnyVersion(
  runtime: KubeClient,
  resource: KubeObject,
): Promise<{ kind?: ServedKind; all: KubeObject[] }> {
  const discover = (): Promise<ServedKind | undefined> =>
    runtime.discoverAnyVersion(groupOf(resource), resource.kind);
  const first = await discover();
  if (!first) return { all: [] };
  const all = await runtime.list(first, { metadataOnly: true }).catch(ignoreAbsent);
  if (all) return { kind: first, all };
  const kind = await discover();
  return { kind, all: kind ? await runtime.list(kind, { metadataOnly: true }) : [] };
}

/** Everything of the default CR's kind on the runtime. A kind that is not served has none; a failure throws. */
export async function moduleResources(runtime: KubeClient, manifest: Manifest): Promise<ModuleResources> {
  const { resource } = manifest.spec;
  if (!resource) return { users: [] };
  const { kind, all } = await listAtAnyVersion(runtime, resource);
  const wanted = defaultResourceOf(manifest)?.metadata;
  const defaultResource = all.find(
    ({ metadata }) =>
      metadata.name === wanted?.name && (!kind?.namespaced || metadata.namespace === wanted.namespace),
  );
  const shipped = new Set(syncedIds(manifest).map(keyOf));
  return {
    defaultResource,
    users: all.filter((object) => object !== defaultResource && !shipped.has(keyOf(object))),
  };
}
