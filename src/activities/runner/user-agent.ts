import { asyncLocalStorage } from '@temporalio/activity';
import { version } from '../../lib/about.js';

/** Names the running activity, so that an API server's audit log leads to the run that made a change. */
export function activityUserAgent(): string | undefined {
  const info = asyncLocalStorage.getStore()?.info;
  if (!info?.workflowExecution) return undefined;
  const { workflowId, runId } = info.workflowExecution;
  return `pawl/${version} (${encodeURI(workflowId)}; run ${runId}; activity ${info.activityId}; attempt ${info.attempt})`;
}
