import { patched } from '@temporalio/workflow';
import { buildId } from '../../engine/build-id.js';

/**
 * Ties a run to the build that begins it, so that no plan is ever carried out by other code than made it.
 * Temporal's version marker does that both ways: no other build can replay a history that has this one's,
 * and this one stops at a history that lacks it. The starter finds such runs by the marker, and replaces them.
 */
export function claimForThisBuild(): void {
  // A plain Error fails the workflow task and leaves the run as it is.
  if (!patched(buildId)) throw new Error('another build of Pawl began this run');
}
