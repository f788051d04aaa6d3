import { CancellationScope, condition } from '@temporalio/workflow';
import type { SharedActivities } from '../../activities/shared.js';
import type { ObjectRef, Plan } from '../../domain/operation.js';
import { workActivities } from './activities.js';
import type { Board } from './board.js';

const retryMs = 10_000;

/** Writes the object's status while steps run: one write at a time, and only when there is news. */
export class Reporter {
  private reported = '';

  constructor(
    private readonly ref: ObjectRef,
    private readonly board: Board,
  ) {}

  /**
   * Runs `work`, reporting alongside it; no report is under way when this returns. News that is still
   * unreported then is dropped, because a plan or the final report always follows, and says more.
   */
  async during<T>(plan: Plan | undefined, work: () => Promise<T>): Promise<T> {
    let over = false;
    // Without a plan there is nothing to tell but why there is none.
    const hasNews = (): boolean =>
      (!!plan || this.board.planIsFailing) && this.board.news() !== this.reported;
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
    }
  }

  private async report(plan: Plan | undefined): Promise<boolean> {
    const news = this.board.news();
    const progress = this.board.progress();
    try {
      const shared = workActivities<SharedActivities>(`${progress.state}, ${progress.percent}%`);
      await shared.reportProgress(this.ref, { plan, progress });
      this.reported = news;
      return true;
    } catch {
      // The steps matter more than their status, and the final report is retried until it is written.
      return false;
    }
  }
}
