import { stalePlan } from '../../../engine/operation.js';
import { digestOf } from '../../../lib/digest.js';
import { moveOf } from '../../../operations/shoot/rules/move.js';
import type { Move, Shoot } from '../../../operations/shoot/rules/types.js';
import type { ShootDependencies } from '../dependencies.js';
import { editStatus, refOf } from '../store.js';

/** Changes `status.move`, provided that it still is as the step found it. */
export const editMove = (
  { garden }: ShootDependencies,
  found: Shoot,
  change: (move: Move, current: Shoot) => Move | undefined,
): Promise<Shoot> =>
  editStatus(garden, refOf(found), (current) => {
    const move = moveOf(current);
    if (!move || digestOf(move) !== digestOf(moveOf(found)))
      throw stalePlan('the move has gone on meanwhile');
    return { move: change(move, current) };
  });
