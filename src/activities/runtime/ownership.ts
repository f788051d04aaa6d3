import { Context } from '@temporalio/activity';
import { messageOf, PawlError } from '../../support/errors.js';

/**
 * Call before each stage of writes. Terminate, reset and timeouts do not wait for an activity, so its
 * successor may already be at work. Temporal refuses a heartbeat from an attempt that no longer counts.
 */
export async function assertStillOwner(): Promise<void> {
  const { client, info, cancellationSignal } = Context.current();
  cancellationSignal.throwIfAborted();
  try {
    await client.withDeadline(Date.now() + 10_000, () => client.activity.heartbeat(info.taskToken));
  } catch (error) {
    throw new PawlError('Superseded', `this run may no longer own the object: ${messageOf(error)}`);
  }
}
