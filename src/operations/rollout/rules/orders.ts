// The one path of an order into a rollout's record, whether the CLI or a signal gave it.
import { holdOf } from '../../../engine/annotations.js';
import { workflowIdOf } from '../../../engine/operation.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { isDiscredited } from './follow.js';
import { withNotifications } from './notifications.js';
import { logged, ordersOf } from './order-log.js';
import { canBeOrdered, obey } from './record.js';
import {
  mandatoryChannel,
  type LoggedOrder,
  type Order,
  type Rollout,
  type RolloutStatus,
  refOfTrack,
  trackOfRecord,
} from './types.js';

export const notBegun = 'it has not begun';
export const withdrawal = 'take it off every cluster by withdrawing the module from the catalog';

export const isFirstMandatory = ({ spec, status }: Rollout): boolean =>
  spec.channel === mandatoryChannel && !status?.previous;

/** An order releases a cancel's hold, but waits for one from `pawl hold`. */
export const waitForHold = (record: Rollout): string | undefined =>
  holdOf(record)?.explicit
    ? `no cluster moves until the rollout's hold ends, or is lifted with: pawl retry ${workflowIdOf(refOfTrack(trackOfRecord(record)))}`
    : undefined;

/** What rejecting the record's version means for the module's other channels that have it. */
export function effectsOnSiblings({ spec, status }: Rollout, all: Rollout[]): string[] {
  return all.flatMap(({ spec: { module, channel }, status: other }) => {
    if (module !== spec.module || channel === spec.channel || !other) return [];
    const { target, state } = other;
    if (target !== status?.target || other.rejected.includes(target) || state === 'Aborted') return [];
    const effect = isDiscredited(other, { stoppedElsewhere: [target] })
      ? 'untested, so it is aborted there as well, unless a cluster there is Ready on it'
      : 'and needs an order of its own';
    return `${module}/${channel} has ${target} too, ${effect}.`;
  });
}

/** Throws if the order does not apply. */
export function obeyed(record: Rollout, order: Order): RolloutStatus {
  if (!record.status) throw new PawlError('Rejected', notBegun);
  try {
    const status = obey(record.status, order);
    // The record's own message outlasts the hold, so only the webhook's names it.
    const message = [status.message, waitForHold(record)].filter(Boolean).join('; ');
    return { ...withNotifications(record.status, { ...status, message }, order.at), message: status.message };
  } catch (error) {
    if (order.verb !== 'rollback' || !isFirstMandatory(record)) throw error;
    throw new PawlError('Rejected', `${messageOf(error)}; ${withdrawal}`);
  }
}

export type SignalledOrder = Pick<LoggedOrder, 'verb' | 'by' | 'at' | 'reason'>;

const longestWaitMs = 3_600_000;

/** A signal waits for a worker, so the rollout that its sender saw may have moved on. */
function staleness(status: RolloutStatus, { verb, at }: Order, now: Date): string | undefined {
  const precedes = (time: string | undefined): boolean => Date.parse(at) < Date.parse(time ?? '');
  if (precedes(status.startedAt)) return `it was sent before the rollout of ${status.target} began`;
  // An order that stops a version is safe however late it comes.
  if (verb !== 'resume' && verb !== 'approve') return undefined;
  const later = ordersOf(status).findLast((order) => !order.refused && precedes(order.at));
  if (later) return `${later.by} ordered ${later.verb} after it was sent`;
  if (verb === 'approve' && status.waves.some(({ passedAt }) => precedes(passedAt)))
    return `it was sent before wave ${status.wave} began to wait`;
  return now.getTime() - Date.parse(at) > longestWaitMs ? 'it waited over an hour for a worker' : undefined;
}

/** Retries are sent in bulk, so one never overrules a pause or stands for an approval. */
function afterRetry(record: Rollout, status: RolloutStatus, retry: SignalledOrder): RolloutStatus {
  const refused =
    (status.state === 'Paused' && 'retry does not end a pause: send resume') ||
    (canBeOrdered.approve(status) && 'retry does not approve a wave: send approve') ||
    undefined;
  // On a held rollout it is about the hold. On a halted one the next round acts on it.
  if (holdOf(record) || (!refused && status.state !== 'Halted')) return status;
  return { ...status, orders: logged(status, { ...retry, refused }) };
}

/** Nobody waits for the answer to a signal, so a refusal is logged with its cause. */
export function afterSignal(
  record: Rollout,
  status: RolloutStatus,
  sent: SignalledOrder,
  now: Date,
): RolloutStatus {
  if (sent.verb === 'retry') return afterRetry(record, status, sent);
  const order = { ...sent, verb: sent.verb };
  const refuse = (refused: string): RolloutStatus => ({
    ...status,
    orders: logged(status, { ...order, refused }),
  });
  const stale = canBeOrdered[order.verb](status) && staleness(status, order, now);
  if (stale) return refuse(`${stale}; send it again if it still applies`);
  try {
    return obeyed({ ...record, status }, order);
  } catch (error) {
    return refuse(messageOf(error));
  }
}
