import { CancellationScope, condition } from '@temporalio/workflow';
import type { SharedActivities } from '../../activities/runner/shared.js';
import type { ObjectRef, Plan } from '../../engine/operation.js';
import { workActivities } from './activities.js';
import type { StepRecords } from './step-records.js';

const retryMs = 10_000;
/** A milestone passed sooner than this after a report waits for the next step to end. */
const milestoneGapMs = 2000;

/** Writes the object's status while steps run: one write at a time, and only when there is news. */
export class Reporter {
  private reported = { errorSignature: '', milestones: '' as string | undefined, at: -Infinity };
  /** A milestone went unreported. The next plan no longer has that step, so it cannot tell. */
  private owed = false;

  constructor(
    private readonly ref: ObjectRef,
    private readonly stepRecords: StepRecords,
  ) {}

  /**
   * Runs `work`, reporting alongside it; no report is under way when this returns. News that is still
   * unreported then is left to the next plan or the final report, which say more.
   */
  async during<T>(plan: Plan | undefined, work: () => Promise<T>): Promise<T> {
    let over = false;
    // Without a plan there is nothing to tell but why there is none.
    const hasNews = (): boolean =>
      (!!plan && this.owed) || ((!!plan || this.stepRecords.planIsFailing) && this.hasNews());
    const reporting = CancellationScope.nonCancellable(async () => {
      for (;;) {
        await condition(() => over || hasNews());
        if (over) return;
        if (!(await this.report(plan))) await condition(() => over, retryMs);
      }
    });
    try {
      return await work();
    } finally {
      over = true;
      await reporting;
      if (plan) this.owed ||= this.hasNewMilestone();
    }
  }

  private hasNews(): boolean {
    const { errorSignature, at } = this.reported;
    if (this.stepRecords.errorSignature() !== errorSignature) return true;
    const canWait = this.stepRecords.isWorking && Date.now() - at < milestoneGapMs;
    return !canWait && this.hasNewMilestone();
  }

  private hasNewMilestone(): boolean {
    const { milestones } = this.reported;
    return (this.stepRecords.milestones() ?? milestones) !== milestones;
  }

  private async report(plan: Plan | undefined): Promise<boolean> {
    const news = {
      errorSignature: this.stepRecords.errorSignature(),
      milestones: this.stepRecords.milestones(),
    };
    const progress = this.stepRecords.progress();
    try {
      const shared = workActivities<SharedActivities>(`${progress.state}, ${progress.percent}%`);
      await shared.reportProgress(this.ref, { plan, progress });
      this.reported = { ...news, at: Date.now() };
      if (plan) this.owed = false;
      return true;
    } catch {
      // The steps matter more than their status, and the final report is retried until it is written.
      return false;
    }
  }
}
