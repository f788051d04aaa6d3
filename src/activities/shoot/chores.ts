import { timestamp } from '../../lib/kube/objects.js';
import { versionUpdateOf } from '../../operations/shoot/rules/chores.js';
import { maintenanceRequestsOf } from '../../operations/shoot/rules/maintenance-requests.js';
import { annotations, wantsHibernation } from '../../operations/shoot/rules/names.js';
import type { Chore, ShootRef } from '../../operations/shoot/rules/plan.js';
import {
  listAnnotation,
  requestsAnnotation,
  requestsOf,
  withAnnotations,
} from '../../operations/shoot/rules/requests.js';
import { dueFiring } from '../../operations/shoot/rules/schedules.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { assertStillOwner } from '../runner/ownership.js';
import { refreshCluster } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import { findCloudProfile } from './garden.js';
import { syncKymaAccess } from './kyma-access.js';
import { assertOwned, editShoot, editStatus, readShoot, refOf } from './store.js';

/** Writes the spec before the status, so that a crash in between repeats the firing instead of losing it. */
async function followSchedule({ garden, events }: ShootDependencies, shoot: Shoot): Promise<void> {
  const now = new Date();
  const firing = dueFiring(shoot, now);
  if (!firing) return;
  await editShoot(garden, refOf(shoot), (live) =>
    wantsHibernation(live) === firing.hibernate
      ? live
      : {
          ...live,
          spec: { ...live.spec, hibernation: { ...live.spec.hibernation, enabled: firing.hibernate } },
        },
  );
  await editStatus(garden, refOf(shoot), () => ({ lastHibernationTriggerTime: timestamp(now) }));
  await events.normal(
    shoot,
    firing.hibernate ? 'Hibernated' : 'WokenUp',
    `The schedule fired at ${timestamp(firing.at)}`,
  );
}

async function maintain({ garden, events }: ShootDependencies, shoot: Shoot): Promise<void> {
  const from = shoot.spec.kubernetes?.version;
  const version = versionUpdateOf(shoot, await findCloudProfile(garden, shoot), new Date());
  let obsolete: string[] = [];
  await editShoot(garden, refOf(shoot), (live) => {
    const update = version && live.spec.kubernetes?.version === from;
    const spec = update ? { ...live.spec, kubernetes: { ...live.spec.kubernetes, version } } : live.spec;
    const requests = requestsOf(live).map((request) => (request === 'maintain' ? 'reconcile' : request));
    const planned = maintenanceRequestsOf({ ...live, spec }, new Date());
    obsolete = planned.obsolete;
    return withAnnotations(
      { ...live, spec },
      {
        ...requestsAnnotation([...requests, ...planned.due]),
        ...listAnnotation(annotations.maintenanceOperation, planned.postponed, ';'),
      },
    );
  });
  if (obsolete.length > 0)
    await events.warning(
      shoot,
      'MaintenanceRequestDropped',
      `The shoot's state does not allow ${obsolete.join(', ')}`,
    );
  if (version)
    await events.normal(
      shoot,
      'KubernetesVersionMaintenance',
      `Updated Kubernetes from ${from} to ${version}`,
    );
}

const chores: Record<Chore, (deps: ShootDependencies, shoot: Shoot) => Promise<void>> = {
  schedule: followSchedule,
  maintenance: maintain,
  kymaAccess: syncKymaAccess,
  cluster: (deps, shoot) => refreshCluster(deps, shoot),
};

export async function doChore(deps: ShootDependencies, ref: ShootRef, chore: Chore): Promise<void> {
  const [shoot] = await Promise.all([readShoot(deps.garden, ref), assertStillOwner()]);
  await chores[chore](deps, assertOwned(shoot, deps.settings.seedName));
}
