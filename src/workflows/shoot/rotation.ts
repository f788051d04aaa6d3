// The tasks of a reconciliation that put new credentials to use and retire old ones.
import type { ShootActivities } from '../../activities/shoot/activities.js';
import type { KeyProgress } from '../../activities/shoot/seed/types.js';
import type { WaitResult } from '../../engine/operation.js';
import { PawlError } from '../../lib/errors.js';
import type { ShootOperation, ShootRef } from '../../operations/shoot/rules/plan.js';
import type { Credential } from '../../operations/shoot/rules/types.js';
import { actionsFor } from './actions.js';
import { skipping, task, type Action, type Task, type TaskId } from './tasks.js';

/** Reading, writing and narrowing take one each. */
const mostRollouts = 6;

export const rotates = ({ rotating }: ShootOperation, ...credentials: Credential[]): boolean =>
  credentials.some((credential) => rotating?.includes(credential));

/** Rolls the API server out after each change to its keys, until there is none left to make. */
function settling(
  shoot: ShootRef,
  run: ShootOperation,
  change: (work: ShootActivities) => Promise<WaitResult<KeyProgress>>,
): Action {
  return async (context) => {
    for (let rollouts = 0; rollouts <= mostRollouts; rollouts++) {
      let progress: KeyProgress | undefined;
      await context.advance(async (work) => {
        const result = await change(work);
        if (!result.done) return result;
        progress = result.value;
        return { done: true, value: undefined };
      });
      if (progress === 'settled') return;
      const { ask, answer } = actionsFor(shoot, run).rollout('kube-apiserver');
      await ask(context);
      await answer({ ...context, again: false });
    }
    throw new PawlError('NoProgress', 'the API server has rolled out, but not all its pods mount its keys');
  };
}

/** Comes before anything else uses the API server, so that controllers and new nodes get only new tokens. */
export const keysTask = (shoot: ShootRef, run: ShootOperation): Task =>
  task(
    'keys',
    ['apiServerReady'],
    settling(shoot, run, (work) => work.switchShootKeys(shoot)),
    run.hibernate || !rotates(run, 'serviceAccountKey', 'etcdEncryptionKey'),
  );

/**
 * These write in the shoot, so they wait for the nodes that its webhooks may run on. They also run outside a
 * rotation, because a restored snapshot brings old keys, CAs and tokens back.
 */
export function retirement(shoot: ShootRef, run: ShootOperation): Task[] {
  const { advance } = actionsFor(shoot, run);
  const hasRotated = (credential: Credential): boolean => !!run.rotated?.includes(credential);
  const running: TaskId[] = ['connection', 'controllerManagerReady', 'networkReady', 'workersReady'];
  const authorities = advance(2, (work) => work.dropOldShootAuthorities(shoot));
  const tokens = advance(5, (work) => work.renewShootTokens(shoot));
  const encryption = settling(shoot, run, (work) => work.reencryptShoot(shoot));
  // It restarts the API server, which cannot start on a member of etcd that is still joining.
  const grown: TaskId[] = run.highlyAvailable ? ['etcdMembers'] : [];
  return skipping(run.hibernate || run.skipReadiness, [
    task('oldAuthorities', ['connection'], authorities, !hasRotated('certificateAuthorities')),
    task('tokens', running, tokens, !hasRotated('serviceAccountKey')),
    task(
      'encryption',
      [...running, ...grown, 'extensionsReady', 'rootCa', 'oldAuthorities', 'tokens'],
      encryption,
    ),
  ]);
}
