import {
  type Failure,
  type HoldTerms,
  type Plan,
  planStepId,
  type Progress,
  type Recalled,
  reportStepId,
  type StepProgress,
  type Trigger,
} from '../../engine/operation.js';
import { cancelledRunLink } from '../../engine/links.js';
import { withTextsClipped } from '../../engine/payloads.js';
import { isFailing, nextActionOf, percentOf, shownState, summarize } from '../../engine/progress.js';
import { isControl, withRelease, withTriggers, withVersions } from '../../engine/triggers.js';
import { type Background, shownProgress } from './shown.js';
import type { Step } from './step.js';

export const now = (): string => new Date().toISOString();

const maxDoneEarlier = 100;

export interface StepRecord extends StepProgress {
  key?: string;
  milestone?: Step['milestone'];
  /** Failures in a row, which set the backoff. */
  failures: number;
}

/** Plain JSON, because it crosses continue-as-new. */
export interface RunState extends Background {
  operation: string;
  runningSince: string;
  passes: number;
  resumeKey?: string;
  attemptKey?: string;
  details?: Record<string, string>;
  /** The search attributes that take several values. */
  listAttributes?: string[];
  /** Set once the steps no longer decide the state. */
  outcome?: { state: 'Held' | 'Succeeded'; since: string; cancelled?: HoldTerms };
  records: StepRecord[];
  /** Finished steps that later plans left out. */
  doneEarlier?: Pick<Step, 'id' | 'name'>[];
  /** The step that keeps asking for another plan, only to get the same one. */
  repeating?: { id: string; since: string };
}

const noProgress = {
  state: 'Retrying',
  errorClass: 'NoProgress',
  error: 'this step keeps sending the run back to the same plan: something may be undoing its work',
} as const;

/** A step that makes no progress has no error, so it is given one that people can filter by. */
export const shownRecords = ({ records, repeating }: RunState): StepRecord[] =>
  repeating
    ? records.map((record) =>
        record.id === repeating.id && !isFailing(record) && shownState(record) !== 'Waiting'
          ? { ...record, ...noProgress, failingSince: repeating.since }
          : record,
      )
    : records;

type Described = Pick<Step, 'id' | 'name' | 'key' | 'milestone'>;

const fresh = ({ id, name, key, milestone }: Described): StepRecord => ({
  id,
  name,
  key,
  milestone,
  state: 'Pending',
  attempts: 0,
  failures: 0,
});

/** The record of a run's steps, from which the query, the search attributes and the status all derive. */
export class StepRecords {
  constructor(
    readonly state: RunState = { operation: 'Plan', runningSince: now(), passes: 0, records: [] },
  ) {}

  /** A step's record, added if it has none. */
  recordOf(step: Described): StepRecord {
    const known = this.state.records.find(({ id }) => id === step.id);
    if (known) return known;
    const record = fresh(step);
    this.state.records.push(record);
    return record;
  }

  /** Unfinished steps keep their errors and attempts. Finished ones stay so only if the plan resumes. */
  install(plan: Plan, steps: Described[]): void {
    const resumes = plan.resumeKey !== undefined && plan.resumeKey === this.state.resumeKey;
    // A plan that finds the work done leaves the record of that work in view.
    if (resumes && steps.length === 0) return void (this.state.details = plan.details);
    if (plan.attemptKey !== this.state.attemptKey) this.state.records.filter(isFailing).forEach(clearError);
    const sameWork = resumes || (plan.resumeKey === undefined && plan.operation === this.state.operation);
    const earlier = new Map(this.state.records.map((record) => [record.id, record]));
    const carry = (step: Described): StepRecord => {
      const record = earlier.get(step.id);
      const applies = record && sameWork && record.key === step.key;
      if (!applies || (!resumes && record.state === 'Succeeded')) return fresh(step);
      return { ...record, name: step.name, milestone: step.milestone };
    };
    const planned = new Set([planStepId, reportStepId, ...steps.map(({ id }) => id)]);
    const done = this.state.records.filter(({ state }) => state === 'Succeeded');
    const doneEarlier = (sameWork ? [...(this.state.doneEarlier ?? []), ...done] : [])
      .filter(({ id }) => !planned.has(id))
      .slice(-maxDoneEarlier)
      .map(({ id, name }) => ({ id, name }));
    Object.assign(this.state, {
      doneEarlier,
      operation: plan.operation,
      resumeKey: plan.resumeKey,
      attemptKey: plan.attemptKey,
      details: plan.details,
      links: plan.links ?? this.state.links,
      cancelledRun: undefined,
      outcome: undefined,
      records: [...this.state.records.filter(({ id }) => id === planStepId), ...steps.map(carry)],
    });
  }

  /** Notes what a plan changes. The signals that led to it count as triggers only if that is new, or they are controls. */
  noteChanges({ versions, release, edit }: Plan, heard: Trigger[]): void {
    const { state } = this;
    const { triggers = [], changes = [] } = state;
    if (versions) state.changes = withVersions(changes, versions);
    if (release) state.changes = withRelease(changes, release);
    const known = new Set(changes.map((change) => JSON.stringify(change)));
    const hasNew = state.changes?.some((change) => !known.has(JSON.stringify(change)));
    // A watcher's report or a sweep's finding was only the messenger of the edit.
    const isMessenger = ({ by, link }: Trigger): boolean => !!edit && !by && !link;
    const earlier = triggers.filter((trigger) => state.passes > 1 || !isMessenger(trigger));
    const causes = heard.filter((trigger) => isControl(trigger) || (hasNew && !isMessenger(trigger)));
    state.triggers = withTriggers(earlier, edit ? [...causes, edit] : causes);
  }

  inherit(workflowId: string, { terminated, cancelled }: Recalled): void {
    const { state } = this;
    state.terminatedRun = terminated;
    state.cancelledRun = cancelled && {
      link: cancelledRunLink(workflowId, cancelled.runId),
      work: cancelled.work,
    };
    if (terminated?.state === 'Running' && terminated.since < state.runningSince)
      state.runningSince = terminated.since;
  }

  /** Any later trouble is new. */
  endTrouble(stepName: string): void {
    if (this.state.terminatedRun?.step === stepName) this.state.terminatedRun = undefined;
  }

  conclude(state: 'Held' | 'Succeeded', since = now(), cancelled?: HoldTerms): void {
    this.state.outcome = { state, since, cancelled };
    // What follows a convergence or a hold is new work, whatever its key.
    this.state.resumeKey = this.state.repeating = this.state.terminatedRun = undefined;
    for (const record of this.state.records) {
      if (record.state !== 'Succeeded' && record.state !== 'Pending') record.state = 'Cancelled';
      record.nextAttemptAt = undefined;
    }
  }

  /** The run may stay open for another step, with no new plan to clear `repeating`. */
  clearNoProgress(stepId: string): void {
    if (this.state.repeating?.id === stepId) this.state.repeating = undefined;
  }

  /** The state that is passed on at continue-as-new. */
  carried(): RunState {
    return { ...this.state, records: withTextsClipped(this.state.records) };
  }

  /** For the query and the UI. */
  shown(): Progress {
    return shownProgress(this.progress(this.state.outcome, shownRecords(this.state)), this.state);
  }

  progress(outcome = this.state.outcome, records = this.state.records): Progress {
    const { passes, details, runningSince, cancelledRun } = this.state;
    const own = withTextsClipped(records).map(
      ({ key: _key, milestone: _milestone, failures: _failures, ...step }) => step,
    );
    const { operation, steps, doneEarlier } = (outcome?.state === 'Held' && cancelledRun?.work) || {
      ...this.state,
      steps: own,
    };
    const summary = outcome ?? summarize(steps, runningSince);
    const percent = summary.state === 'Succeeded' ? 100 : percentOf(steps, doneEarlier?.length);
    return {
      operation,
      ...summary,
      percent,
      nextAction: nextActionOf(summary.state, outcome?.cancelled),
      passes,
      details,
      steps,
      doneEarlier,
    };
  }

  get isWorking(): boolean {
    return this.state.records.some((record) => shownState(record) === 'Running');
  }

  get planIsFailing(): boolean {
    return this.state.records.some((record) => record.id === planStepId && isFailing(record));
  }

  /** Changes whenever an error or a wait begins or ends, which the object's status should show at once. */
  errorSignature(): string {
    const { records, passes } = this.state;
    // While one step is stuck the final report never comes, so each plan gets one once the rest are done.
    const stuck = records.some((record) => isFailing(record) || record.waitingFor !== undefined);
    const isIdle = stuck && !this.planIsFailing && records.every(({ state }) => state !== 'Running');
    return records
      .map((record) => {
        if (isFailing(record)) return `${record.id}:${record.state}:${record.error}\n`;
        return record.state === 'Waiting' && record.waitingFor ? `${record.id}:${record.waitingFor}\n` : '';
      })
      .concat(isIdle ? `pass ${passes}` : [])
      .join('');
  }

  /** Changes with each milestone. Undefined once every step is done, since the final report says more. */
  milestones(): string | undefined {
    const { records } = this.state;
    if (records.every(({ state }) => state === 'Succeeded')) return undefined;
    const blocked = records.some(({ state }) => state === 'Blocked');
    return records
      .filter(({ milestone }) => (milestone === 'besideBlocked' ? blocked : milestone))
      .map(({ id, state, endedAt }) => (state === 'Succeeded' ? id + endedAt : ''))
      .join('');
  }
}

/** A step that was failing or waiting stays so while it tries again, so that its state does not flicker. */
export function begin(record: StepRecord): void {
  if (record.state === 'Succeeded') Object.assign(record, { attempts: 0, startedAt: now() });
  if (record.state !== 'Waiting') record.attempts += 1;
  if (!isFailing(record) && record.state !== 'Waiting') record.state = 'Running';
  Object.assign(record, {
    startedAt: record.startedAt ?? now(),
    endedAt: undefined,
    nextAttemptAt: undefined,
  });
}

const notWaiting = { waitingFor: undefined, waitingSince: undefined };
const noError = { error: undefined, errorClass: undefined, errorCodes: undefined, failingSince: undefined };
const noAdvice = { nextAction: undefined, links: undefined };

function clearError(record: StepRecord): void {
  Object.assign(record, noError, { state: 'Pending', failures: 0, nextAttemptAt: undefined });
}

export function succeed(record: StepRecord): void {
  Object.assign(record, notWaiting, noError, noAdvice, { state: 'Succeeded', endedAt: now(), failures: 0 });
}

export function fail(record: StepRecord, failure: Failure, state: 'Retrying' | 'Blocked'): void {
  Object.assign(record, notWaiting, {
    state,
    error: failure.message,
    errorClass: failure.errorClass,
    errorCodes: failure.codes?.length ? failure.codes : undefined,
    failingSince: record.failingSince ?? now(),
    failures: record.failures + 1,
  });
}

export function startWaiting(record: StepRecord, waitingFor: string | undefined): void {
  Object.assign(record, { state: 'Waiting', waitingFor, waitingSince: record.waitingSince ?? now() });
}

export function stopWaiting(record: StepRecord): void {
  Object.assign(record, notWaiting, record.state === 'Waiting' && { state: 'Running' });
}
