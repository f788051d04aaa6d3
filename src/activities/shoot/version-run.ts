import { recordKeys } from '../../operations/shoot/rules/record.js';
import { withAnnotations } from '../../operations/shoot/rules/requests.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { isApiServerRunning } from './connection.js';
import type { ShootDependencies } from './dependencies.js';
import type { ShootDescription } from './seed/types.js';
import { editShoot, refOf } from './store.js';

/** Opens the way to the next minor version, once the API server has really run the deployed one. */
export async function noteVersionRun(
  { garden, seed, seedSide }: ShootDependencies,
  live: Shoot,
  shoot: ShootDescription,
): Promise<void> {
  if (!live.metadata.annotations?.[recordKeys.lastRun] || !(await isApiServerRunning(seed, shoot))) return;
  if ((await seedSide.controlPlane.checkRolledOut(shoot, 'kube-apiserver')).done)
    await editShoot(garden, refOf(live), (current) =>
      withAnnotations(current, { [recordKeys.lastRun]: undefined }),
    );
}
