import { kymaKinds } from '../../operations/kyma/rules/names.js';
import { shootDeletionOf } from '../../operations/kyma/rules/rest.js';
import { syncsRuntime } from '../../operations/kyma/rules/runtime-objects.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { isDeleting } from '../../lib/kube/objects.js';
import type { WaitResult } from '../../engine/operation.js';
import { afterCheck, afterTurns } from '../../operations/watcher/rules/gated-rotation.js';
import { isPast, kymaKeyOf, newRecord, type Stage } from '../../operations/watcher/rules/rotation-record.js';
import { assertStillOwner } from '../runner/ownership.js';
import { done } from '../runner/waits.js';
import type { Authority } from './authority.js';
import { findStragglers, type EvidenceDeps } from './evidence.js';
import { trustOf } from './trust.js';

export interface GatedRotationActivities {
  /**
   * Runs one round of the rotation to the given CA, from its stored record. Returns done once it is past
   * `stage`, which for `Confirmed` includes the grace period. Returns `outdated` if something else must
   * happen first, such as a forced switch.
   */
  advanceCaRotation(authorityId: string, stage: Stage): Promise<WaitResult | 'outdated'>;
}

interface GatedRotationDeps extends EvidenceDeps {
  authority: Authority;
  /** Where Kymas are; undefined for all namespaces. */
  namespace: string | undefined;
}

const msUntil = (time: string): number => Math.max(Date.parse(time) - Date.now(), 0);

export function createGatedRotationActivities(deps: GatedRotationDeps): GatedRotationActivities {
  const { controlPlane, authority, namespace } = deps;

  async function kymasWithWatchers(): Promise<Kyma[]> {
    const kymas = await controlPlane.list<Kyma>(kymaKinds.Kyma, { namespace, metadataOnly: true });
    return kymas.filter(
      (kyma) => !isDeleting(kyma) && !shootDeletionOf(kyma) && syncsRuntime(kyma, { remote: true }),
    );
  }

  return {
    async advanceCaRotation(authorityId, stage) {
      const [secrets] = await Promise.all([authority.read(), assertStillOwner()]);
      const { rotation, trust, serve, dueAt } = authority.workFor(secrets);
      if (rotation?.authority !== authorityId) return 'outdated';
      if (isPast(rotation.stage, stage) || rotation.because === 'Confirmed') return done;
      if (trust || serve) return 'outdated';
      if (rotation.stage === 'Confirmed') {
        const { notBefore, forceAt } = rotation;
        const pauseMs = Math.min(
          ...[notBefore, forceAt, dueAt].filter((time) => time !== undefined).map(msUntil),
        );
        return { done: false, waitingFor: `the grace period to end at ${notBefore}`, pauseMs };
      }

      const before = authority.gateFacts(secrets)?.record ?? newRecord(authorityId, new Date());
      const kymas = await kymasWithWatchers();
      const { record, waitingFor, pauseMs } =
        before.stage === 'Reissuing'
          ? afterTurns(before, kymas.map(kymaKeyOf), rotation.reissuesPerMinute, new Date())
          : afterCheck(
              before,
              await findStragglers(deps, kymas, trustOf(secrets, 'bundle'), before),
              kymas.length,
              new Date(),
            );
      await assertStillOwner();
      await authority.keep(record);
      if (isPast(record.stage, stage)) return done;
      return {
        done: false,
        waitingFor: waitingFor ?? 'an earlier stage to be done again, as its record was lost',
        pauseMs: Math.ceil(Math.min(pauseMs ?? 0, msUntil(rotation.forceAt))),
      };
    },
  };
}
