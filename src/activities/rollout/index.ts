import { convergedOf, stalenessOf } from '../../domain/marks.js';
import { isDeleting } from '../../domain/objects.js';
import type { ObjectRef } from '../../domain/operation.js';
import { type Brief, briefsIn, rolloutInputs } from '../../domain/rollout/inputs.js';
import type { Position, RolloutPlan } from '../../domain/rollout/plan.js';
import {
  isRollback,
  recordIdOf,
  refOfTrack,
  type Rollout,
  rolloutKinds,
  trackOfRecord,
  trackOfRef,
} from '../../domain/rollout/types.js';
import { ignoreAbsent, isForbidden } from '../../kube/errors.js';
import { mapLimited } from '../../support/concurrency.js';
import { digestOf } from '../../support/digest.js';
import { classOf } from '../../support/errors.js';
import type { KymaDeps } from '../kyma/deps.js';
import type { Subject } from '../subject.js';
import { Fleet } from './fleet.js';
import { Mirror } from './mirror.js';
import { advanceRollout, readBrief, shapeOf } from './round.js';
import { isOpen, survey } from './survey.js';

export interface RolloutActivities {
  advanceRollout(ref: ObjectRef, retried?: boolean): Promise<Position>;
}

function planOf(brief: Brief, retried: boolean): RolloutPlan {
  const { rule, record, offer } = brief;
  const status = record?.status;
  const inputs = rolloutInputs(brief);
  const rollback = !!status && isRollback(status.state);
  const waves = status && isOpen(status) && !rollback && rule && 'policy' in rule ? rule.policy.waves : [];
  return {
    operation: rollback ? 'Rollback' : status?.state === 'Aborted' ? 'Abort' : 'Rollout',
    inputs,
    dueAt: status?.dueAt,
    shape: shapeOf(status, brief),
    attemptKey: inputs,
    version: status?.target ?? (rule && offer?.version),
    waves: waves.map(({ name }) => ({
      name,
      passed: !!status?.waves.find((wave) => wave.name === name)?.passedAt,
    })),
    retried: retried || undefined,
    details: status && { Target: status.target, 'Last good': status.lastGood ?? 'none' },
  };
}

async function reasonToRun(deps: KymaDeps, ref: ObjectRef, fleet: Fleet): Promise<string | undefined> {
  const brief = await readBrief(deps, ref);
  const { record, rule, offer } = brief;
  if (!record || !convergedOf(record)) return record || (rule && offer) ? 'unconverged' : undefined;
  const stale = stalenessOf(record, rolloutInputs(brief), new Date());
  if (stale) return stale;
  const { status, admissions } = await survey(deps, brief, fleet);
  if (admissions?.length) return 'clusters to catch up';
  return digestOf(status) === digestOf(record.status) ? undefined : 'status';
}

export function createRollouts(
  deps: KymaDeps,
  sweepPeriodMs: number,
): { subject: Subject<Rollout, RolloutPlan>; activities: RolloutActivities } {
  const { controlPlane, store, settings } = deps;
  const mirror = new Mirror(controlPlane);
  return {
    activities: { advanceRollout: (ref, retried) => advanceRollout(deps, mirror, ref, retried) },

    subject: {
      home: controlPlane,
      read: (ref) => controlPlane.get<Rollout>(recordIdOf(trackOfRef(ref))),
      plan: async (ref, _record, { retried }) => planOf(await readBrief(deps, ref), retried),
      // Each round writes the record, which is the status.
      report: () => Promise.resolve(),

      /** A newer version or an order releases a hold, as a newer spec does elsewhere. */
      async specDigests(record) {
        const { offer } = await readBrief(deps, refOfTrack(trackOfRecord(record)));
        return { offer: digestOf(offer?.version), order: digestOf(record.status?.lastOrder) };
      },
      // Rounds obey an order, and make the record, without a new plan.
      basisAtHold: (record, { specs }) =>
        Promise.resolve({
          specs: { ...specs, order: digestOf(record.status?.lastOrder) },
          deleting: isDeleting(record),
        }),

      sweep: {
        periodMs: sweepPeriodMs,
        async list() {
          const [gate, rollouts] = await Promise.all([
            store.gate(),
            controlPlane
              .list<Rollout>(rolloutKinds.Rollout, { namespace: settings.scope })
              .catch((error: unknown) => (isForbidden(error) ? [] : (ignoreAbsent(error) ?? []))),
          ]);
          if (gate.policies.length + rollouts.length === 0) return [];
          return briefsIn({ ...gate, rollouts }, await store.catalog()).map(({ track }) => refOfTrack(track));
        },
        async probe(refs) {
          const fleet = new Fleet(deps);
          const findings = await mapLimited(refs, 1, async (ref) => {
            const reason = await reasonToRun(deps, ref, fleet).catch(classOf);
            return reason ? [{ ref, reason }] : [];
          });
          return findings.flat();
        },
      },
    },
  };
}
