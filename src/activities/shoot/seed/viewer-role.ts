import { groupOf } from '../../../lib/kube/objects.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import {
  resourcesIn,
  viewerRoleId,
  viewerRoleOf,
  type ViewerRole,
} from '../../../operations/shoot/rules/control-plane/viewer-role.js';
import { asPawl } from './common.js';
import type { ShootDescription } from './types.js';

/** An aggregated API that is down fails discovery. The role then gains nothing, but can still lose resources. */
export async function applyViewerRole(client: KubeClient, shoot: ShootDescription): Promise<void> {
  const served = await client.discoverAll().then(
    (kinds) => kinds.map((kind) => ({ group: groupOf(kind), plural: kind.plural })),
    async () => resourcesIn(await client.get<ViewerRole>(viewerRoleId)),
  );
  await client.apply(viewerRoleOf(served, shoot.encryptedResources ?? []), asPawl);
}
