// The steps of a move that no other operation has. Each is safe to repeat.
import { stalePlan, type WaitResult } from '../../../engine/operation.js';
import { moveDutyOf, moveOf } from '../../../operations/shoot/rules/move.js';
import type { ShootRef, Start } from '../../../operations/shoot/rules/plan.js';
import type { MoveDuty, Shoot } from '../../../operations/shoot/rules/types.js';
import { assertStillOwner } from '../../runner/ownership.js';
import { done, pollUntil } from '../../runner/waits.js';
import type { ShootDependencies } from '../dependencies.js';
import { listAccessSecrets, showAbsence } from '../kyma-access.js';
import { saveShootState } from '../seed/shoot-state.js';
import type { ExtensionTarget, Met } from '../seed/types.js';
import { scopesFor } from '../step-scope.js';
import { readShoot } from '../store.js';
import { answerTrial } from './destination.js';
import { release } from './release.js';
import { copySnapshots } from './snapshots.js';
import * as source from './source.js';

export interface MoveActivities {
  checkMoveDestination(ref: ShootRef): Promise<void>;
  offerTrialSnapshot(ref: ShootRef): Promise<WaitResult>;
  beginLeavingSeed(ref: ShootRef): Promise<void>;
  restMovingKyma(ref: ShootRef): Promise<void>;
  migrateShootExtensions(ref: ShootRef, targets: ExtensionTarget[]): Promise<Met>;
  stopShootApiServer(ref: ShootRef): Promise<WaitResult>;
  takeLastShootSnapshot(ref: ShootRef): Promise<WaitResult>;
  stopShootEtcd(ref: ShootRef): Promise<WaitResult>;
  persistShootState(ref: ShootRef): Promise<void>;
  handShootOver(ref: ShootRef, start: Start): Promise<void>;
  copyEarlierSnapshots(ref: ShootRef): Promise<void>;
  /** These two are for a seed that does not own the shoot. */
  answerTrialSnapshot(ref: ShootRef): Promise<void>;
  releaseMovedShoot(ref: ShootRef): Promise<WaitResult>;
}

export interface MoveWaits {
  awaitMoveAnswer(ref: ShootRef): Promise<WaitResult>;
  awaitShootExtensionsMigrated(ref: ShootRef, targets: ExtensionTarget[]): Promise<WaitResult>;
}

export function createMoveActivities(deps: ShootDependencies): MoveActivities {
  const { described, placed } = scopesFor(deps, 'writer');
  const onDuty =
    <T>(duty: MoveDuty, body: (deps: ShootDependencies, live: Shoot) => Promise<T>) =>
    async (ref: ShootRef): Promise<T> => {
      const [live] = await Promise.all([readShoot(deps.garden, ref), assertStillOwner()]);
      if (moveDutyOf(live, deps.settings.seedName) !== duty)
        throw stalePlan('the move has gone on meanwhile');
      return body(deps, live);
    };
  return {
    checkMoveDestination: placed(({ live }) => source.checkDestination(deps, live)),
    offerTrialSnapshot: described((scope) => source.offerTrial(deps, scope)),
    beginLeavingSeed: placed(({ live }) => source.beginLeaving(deps, live)),
    restMovingKyma: placed(async ({ live }) => {
      for (const secret of await listAccessSecrets(deps.garden, live))
        await showAbsence(deps.garden, live, secret);
    }),
    migrateShootExtensions: placed(async ({ place }, targets: ExtensionTarget[]) =>
      (await Promise.all(targets.map((each) => deps.seedSide.extensions.migrate(place, each)))).every(
        Boolean,
      ),
    ),
    stopShootApiServer: placed(({ live }) => source.stopApiServer(deps, live)),
    takeLastShootSnapshot: described((scope) => source.takeLastSnapshot(deps, scope)),
    stopShootEtcd: placed(({ live }) => source.stopEtcd(deps, live)),
    persistShootState: placed(({ live, place }) =>
      saveShootState(deps, { ...place, uid: live.metadata.uid ?? '' }, { merge: !!moveOf(live)?.arrived }),
    ),
    handShootOver: (ref, start) => source.handOver(deps, ref, start),
    copyEarlierSnapshots: placed(({ live }) => copySnapshots(deps, live)),
    answerTrialSnapshot: onDuty('answer', answerTrial),
    releaseMovedShoot: onDuty('release', release),
  };
}

export function createMoveWaits(deps: ShootDependencies): MoveWaits {
  const { placed } = scopesFor(deps, 'reader');
  const poll = (check: () => Promise<WaitResult>): Promise<WaitResult> => pollUntil(check, 400);
  return {
    awaitMoveAnswer: (ref) => poll(async () => source.checkAnswer(await readShoot(deps.garden, ref))),
    awaitShootExtensionsMigrated: placed(({ place }, targets: ExtensionTarget[]) =>
      poll(async () => {
        const checks = targets.map((target) => deps.seedSide.extensions.checkMigrated(place, target));
        return (await Promise.all(checks)).find((check) => !check.done) ?? done;
      }),
    ),
  };
}
