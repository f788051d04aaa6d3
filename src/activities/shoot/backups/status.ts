import { backupAnnotations, orderOf } from '../../../operations/shoot/rules/backups/orders.js';
import type { BackupStatus } from '../../../operations/shoot/rules/backups/types.js';
import type { ShootRef } from '../../../operations/shoot/rules/plan.js';
import { withAnnotations } from '../../../operations/shoot/rules/requests.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import type { ShootDependencies } from '../dependencies.js';
import { editShoot, editStatus } from '../store.js';

/** The given fields replace those in `status.backup`. An undefined one is removed. */
export const editBackup = (
  { garden }: ShootDependencies,
  ref: ShootRef,
  fields: BackupStatus,
): Promise<Shoot> => editStatus(garden, ref, ({ status }) => ({ backup: { ...status?.backup, ...fields } }));

/** Removes the annotation, unless a person has given another order meanwhile. */
export const removeOrder = ({ garden }: ShootDependencies, ref: ShootRef, order: string): Promise<Shoot> =>
  editShoot(garden, ref, (live) =>
    orderOf(live) === order ? withAnnotations(live, { [backupAnnotations.restore]: undefined }) : live,
  );
