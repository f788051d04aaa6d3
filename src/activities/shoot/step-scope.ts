// Wraps each step: reads the live Shoot first, and stops retries for errors with a final Gardener code.
import { hasFinalCode } from '../../operations/shoot/rules/codes.js';
import type { ShootRef } from '../../operations/shoot/rules/plan.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import { shootNamesOf } from './cluster.js';
import { forgetInputs, rolledOutContext } from './context.js';
import type { ShootDependencies } from './dependencies.js';
import type { ShootDescription, ShootNames } from './seed/types.js';
import { assertOwned, readShoot } from './store.js';

type Body<Subject, Args extends unknown[], Result> = (subject: Subject, ...args: Args) => Promise<Result>;
type Scope<Subject> = <Args extends unknown[], Result>(
  body: Body<Subject, Args, Result>,
) => Body<ShootRef, Args, Result>;

export interface Described {
  ref: ShootRef;
  live: Shoot;
  shoot: ShootDescription;
}

export interface Scopes {
  /** For steps that need the whole context. */
  described: Scope<Described>;
  /** For steps that only check or delete, which must work even when the context cannot be built. */
  placed: Scope<{ live: Shoot; place: ShootNames }>;
}

function stopOnFinalCode(error: unknown): never {
  if (!(error instanceof PawlError) || !hasFinalCode(error.codes)) throw error;
  throw new PawlError(error.errorClass, error.message, { codes: error.codes, retryable: false });
}

export function scopesFor(deps: ShootDependencies, role: 'writer' | 'reader'): Scopes {
  const scope =
    <Subject>(open: (live: Shoot, ref: ShootRef) => Promise<Subject>): Scope<Subject> =>
    (body) =>
    async (ref, ...args) => {
      const live = assertOwned(await readShoot(deps.garden, ref), deps.settings.seedName);
      const subject = await open(live, ref);
      if (role === 'writer') await assertStillOwner();
      return body(subject, ...args).catch((error: unknown) => {
        forgetInputs(deps, live);
        return stopOnFinalCode(error);
      });
    };
  return {
    placed: scope((live) => Promise.resolve({ live, place: shootNamesOf(live) })),
    described: scope(async (live, ref) => {
      const { description } = await rolledOutContext(deps, live);
      // A hibernated control plane is woken for its deletion, so that the shoot can be emptied.
      return {
        ref,
        live,
        shoot: { ...description, hibernated: description.hibernated && !description.deleting },
      };
    }),
  };
}
