import { syncedIds } from '../../domain/kyma/inventory.js';
import { defaultResourceOf } from '../../domain/kyma/manifest.js';
import type { Manifest } from '../../domain/kyma/types.js';
import { groupOf, keyOf } from '../../domain/objects.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';

export interface ModuleResources {
  defaultResource?: KubeObject;
  /** Made by someone else, and so not ours to delete. */
  users: KubeObject[];
}

/** Everything of the default CR's kind on the runtime. A kind that is not served has none; a failure throws. */
export async function moduleResources(runtime: KubeClient, manifest: Manifest): Promise<ModuleResources> {
  const { resource } = manifest.spec;
  const kind = resource && (await runtime.discoverAnyVersion(groupOf(resource), resource.kind));
  const all = (kind && (await runtime.list(kind, { metadataOnly: true }).catch(ignoreAbsent))) ?? [];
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
