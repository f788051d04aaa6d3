import { Context } from '@temporalio/activity';
import { hasPollers } from '../../engine/temporal/pollers.js';
import { describeSchedule } from '../../engine/temporal/schedules.js';
import { convergedOf, stalenessOf } from '../../engine/annotations.js';
import { isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import {
  type RolloutInputs,
  changeIn,
  inputsFor,
  inputsIn,
  rolloutDigest,
} from '../../operations/rollout/rules/inputs.js';
import { versionIn } from '../../operations/kyma/rules/revision.js';
import { linksOf } from '../../operations/rollout/rules/advice.js';
import { notificationRefOf } from '../../operations/rollout/rules/notifications.js';
import type { Position, RolloutPlan } from '../../operations/rollout/rules/plan.js';
import { withoutSoak } from '../../operations/rollout/rules/record.js';
import { isOpen, isRollback } from '../../operations/rollout/rules/states.js';
import {
  recordIdOf,
  refOfTrack,
  type Rollout,
  trackOfRecord,
  trackOfRef,
} from '../../operations/rollout/rules/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import { classOf } from '../../lib/errors.js';
import type { KymaDeps } from '../kyma/deps.js';
import type { OperationHandler } from '../../engine/handler.js';
import { FleetReader } from './fleet.js';
import { FleetWatches } from './fleet-watches.js';
import { advanceRollout, readInputs, readSupply, shapeOf } from './round.js';
import { retryIsCopied, takeOrders } from './signals.js';
import { survey } from './survey.js';

export interface RolloutActivities {
  advanceRollout(ref: ObjectRef, retried?: boolean): Promise<Position>;
}

function wavesOf({ rule, record, offer }: RolloutInputs): RolloutPlan['waves'] {
  const status = record?.status;
  if (!status || isRollback(status.state)) return [];
  const passed = status.waves.filter(({ passedAt }) => passedAt).map(({ name }) => name);
  // The round that passes the last wave also ends the rollout, so only the plan after it can show that wave.
  if (!isOpen(status))
    return versionIn(status.target) === offer?.version ? passed.map((name) => ({ name, passed: true })) : [];
  const waves = rule && 'policy' in rule ? rule.policy.waves : [];
  return waves.map(({ name }) => ({ name, passed: passed.includes(name) }));
}

function planOf(rollout: RolloutInputs, retried: boolean): RolloutPlan {
  const { rule, record, offer } = rollout;
  const status = record?.status;
  const inputs = rolloutDigest(rollout);
  const rollback = !!status && isRollback(status.state);
  return {
    operation: rollback ? 'Rollback' : status?.state === 'Aborted' ? 'Abort' : 'Rollout',
    inputs,
    dueAt: status?.dueAt,
    shape: shapeOf(status, rollout),
    attemptKey: inputs,
    version: status?.target ?? (rule && offer?.version),
    waves: wavesOf(rollout),
    release: changeIn(rollout),
    retried: retried || undefined,
    details: status && { Target: status.target, 'Last good': status.lastGood ?? 'none' },
    // Until the rollout is over, each round gives newer ones.
    links: status && !isOpen(status) ? linksOf(record, status) : undefined,
  };
}

async function reasonToRun(
  deps: KymaDeps,
  rollout: RolloutInputs,
  fleet: FleetReader,
): Promise<string | undefined> {
  const { record, rule, offer } = rollout;
  if (!record || !convergedOf(record)) return record || (rule && offer) ? 'unconverged' : undefined;
  const stale = stalenessOf(record, rolloutDigest(rollout), new Date());
  if (stale) return stale;
  const { status, admissions } = await survey(deps, rollout, fleet);
  if (admissions?.length) return 'clusters to catch up';
  return digestOf(status) === digestOf(record.status) ? undefined : 'status';
}

export function createRollouts(deps: KymaDeps): {
  handler: OperationHandler<Rollout, RolloutPlan>;
  activities: RolloutActivities;
} {
  const { controlPlane } = deps;
  const watches = new FleetWatches(controlPlane);
  return {
    activities: { advanceRollout: (ref, retried) => advanceRollout(deps, watches, ref, retried) },

    handler: {
      home: controlPlane,
      runsInFreeze: true,
      read: (ref) => controlPlane.get<Rollout>(recordIdOf(trackOfRef(ref))),
      /** A rollout spans the fleet, so it runs in the shard that its sweep does. */
      async servedElsewhere() {
        if (!deps.settings.shard) return undefined;
        const { client, info } = Context.current();
        const { taskQueue = info.taskQueue } = (await describeSchedule(client, 'rollout'))?.action ?? {};
        return taskQueue !== info.taskQueue && (await hasPollers(client, taskQueue))
          ? { taskQueue }
          : undefined;
      },
      takeOrders: (ref, context) => takeOrders(controlPlane, ref, context),
      // A retry that a reset has repeated must not resume a later halt.
      plan: async (ref, _record, { retried }) =>
        planOf(await readInputs(deps, ref), retried && !(await retryIsCopied())),
      // Each round writes the record, which is the status. No round runs during a hold.
      async report(record, { progress }) {
        const { status } = record;
        if (progress.state === 'Held' && status?.waves.some(({ soakingSince }) => soakingSince))
          await controlPlane.replace({ ...record, status: withoutSoak(status) }, { manager: 'pawl' });
      },

      /** A newer version or an order releases a hold, as a newer spec does elsewhere. */
      async specDigests(record) {
        const { offer } = await readInputs(deps, refOfTrack(trackOfRecord(record)));
        return { offer: digestOf(offer?.version), order: digestOf(record.status?.lastOrder) };
      },
      // Rounds obey an order, and make the record, without a new plan.
      basisAtHold: (record, { specs }) =>
        Promise.resolve({
          specs: { ...specs, order: digestOf(record.status?.lastOrder) },
          deleting: isDeleting(record),
        }),

      sweep: {
        async list() {
          return inputsIn(await readSupply(deps)).map(({ track }) => refOfTrack(track));
        },
        async probe(refs) {
          const [fleet, supply] = [new FleetReader(deps, true), await readSupply(deps)];
          const findings = await mapLimited(refs, 1, async (ref) => {
            const rollout = inputsFor(trackOfRef(ref), supply);
            const reason = await reasonToRun(deps, rollout, fleet).catch(classOf);
            const unsent = { ref: notificationRefOf(rollout.track), reason: 'notifications to send' };
            return [
              ...(reason ? [{ ref, reason }] : []),
              ...(rollout.record?.status?.outbox ? [unsent] : []),
            ];
          });
          return findings.flat();
        },
      },
    },
  };
}
