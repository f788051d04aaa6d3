// What Gardener's controller manager does for tenants. No workflow takes part: each pass works from the
// present state, and every seed's Pawl comes to the same result.
import { controlLoop } from '../../../lib/control-loop.js';
import { idOf } from '../../../lib/kube/objects.js';
import { roleKinds, sharedRoleOf } from '../../../operations/shoot/rules/project-roles.js';
import { markObjectsInUse } from './in-use.js';
import { keepProjectRoles } from './project-roles.js';
import type { TenantsDeps } from './types.js';

/** Waits for `pawl install`, which creates no roles in a garden that Gardener itself serves and looks after. */
export function serveTenants(deps: TenantsDeps): void {
  const loop = controlLoop(async (key) => {
    const installed = await deps.garden.get(idOf(roleKinds.ClusterRole, sharedRoleOf('admin')));
    if (!installed) return loop.wake(key, deps.retryMs);
    keepProjectRoles(deps);
    markObjectsInUse(deps);
  }, deps);
  loop.wake("the projects' roles");
}
