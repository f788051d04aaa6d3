import { asyncLocalStorage, type Context } from '@temporalio/activity';
import { idleHeartbeat } from '../../engine/operation.js';

const idle = new WeakSet<Context>();

export const heartbeat = (context: Context): void =>
  context.heartbeat(idle.has(context) ? idleHeartbeat : undefined);

/** Says that the activity only waits for a cluster, so that its run's place can go to another. */
export async function whileIdle<T>(wait: Promise<T>): Promise<T> {
  const context = asyncLocalStorage.getStore();
  if (!context) return wait;
  idle.add(context);
  heartbeat(context);
  return wait.finally(() => idle.delete(context));
}
