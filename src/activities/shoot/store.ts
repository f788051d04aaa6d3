// Reads and writes a Shoot. Steps, reports and health checks write concurrently, so every write starts from a
// fresh read and carries its resourceVersion. None can overwrite a newer one.
import { stalePlan } from '../../engine/operation.js';
import { idOf } from '../../lib/kube/objects.js';
import { fieldManager } from '../../operations/shoot/rules/names.js';
import { ownerOf } from '../../operations/shoot/rules/move.js';
import type { ShootRef } from '../../operations/shoot/rules/plan.js';
import { authoredGenerationOf, recordWith } from '../../operations/shoot/rules/record.js';
import { withAnnotations } from '../../operations/shoot/rules/requests.js';
import { gardenKinds, type Shoot, type ShootStatus } from '../../operations/shoot/rules/types.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';

export const refOf = ({ metadata: { namespace, name, uid = '' } }: Shoot): ShootRef => ({
  namespace,
  name,
  uid,
});

export async function findShoot(garden: KubeClient, ref: ShootRef): Promise<Shoot | undefined> {
  const shoot = await garden.get<Shoot>(idOf(gardenKinds.Shoot, ref.name, ref.namespace));
  return shoot?.metadata.uid === ref.uid ? shoot : undefined;
}

export async function readShoot(garden: KubeClient, ref: ShootRef): Promise<Shoot> {
  const shoot = await findShoot(garden, ref);
  if (!shoot) throw new PawlError('NotFound', `Shoot ${ref.namespace}/${ref.name} no longer exists`);
  return shoot;
}

/** Keeps a seed's late or repeated steps off a shoot that has moved on. */
export function assertOwned(shoot: Shoot, seedName: string): Shoot {
  const owner = ownerOf(shoot) ?? seedName;
  if (owner !== seedName) throw stalePlan(`the Shoot now belongs to Seed ${owner}`);
  return shoot;
}

const edit = (
  garden: KubeClient,
  ref: ShootRef,
  change: (live: Shoot) => Shoot,
  subresource?: string,
): Promise<Shoot> =>
  retryOnConflict(async () => {
    const live = await readShoot(garden, ref);
    const changed = change(live);
    if (digestOf(changed) === digestOf(live)) return live;
    return garden.replace<Shoot>(changed, { manager: fieldManager, subresource });
  });

/** For spec and metadata. Resolves with the Shoot as it then stands. */
export const editShoot = (
  garden: KubeClient,
  ref: ShootRef,
  change: (live: Shoot) => Shoot,
): Promise<Shoot> =>
  edit(garden, ref, (live) => {
    const changed = change(live);
    if (digestOf(changed.spec) === digestOf(live.spec)) return changed;
    // Record that Pawl made this spec change, so that it does not release a hold as a person's would.
    const amended = { from: authoredGenerationOf(live), to: (live.metadata.generation ?? 0) + 1 };
    return withAnnotations(changed, recordWith(changed, { amended }));
  });

/** The fields that `change` returns replace the stored ones. An undefined field is removed. */
export const editStatus = (
  garden: KubeClient,
  ref: ShootRef,
  change: (live: Shoot) => ShootStatus | undefined,
): Promise<Shoot> =>
  edit(
    garden,
    ref,
    (live) => {
      const changes = change(live);
      return changes ? { ...live, status: { ...live.status, ...changes } } : live;
    },
    'status',
  );
