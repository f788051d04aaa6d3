// Who ordered what, and why. The record keeps this across its rollouts.
import type { LoggedOrder, RolloutStatus } from './types.js';

const kept = { given: 20, refused: 5 };

/** Oldest first. A record from before there was a log has only its last order. */
export const ordersOf = ({ orders, lastOrder, target }: RolloutStatus): LoggedOrder[] =>
  orders ?? (lastOrder ? [{ ...lastOrder, version: target }] : []);

/** Refusals have a limit of their own, so that they never push out an order that took effect. */
export function logged(
  status: RolloutStatus,
  order: Omit<LoggedOrder, 'version' | 'wave'>,
): RolloutStatus['orders'] {
  const wave = order.verb === 'approve' && !order.refused ? status.wave : undefined;
  const all = [...ordersOf(status), { ...order, version: status.target, wave }];
  const given = all.filter(({ refused }) => !refused).slice(-kept.given);
  const refusals = all.filter(({ refused }) => refused).slice(-kept.refused);
  return all.filter((each) => given.includes(each) || refusals.includes(each));
}

/** Such as `approve wave canary of 1.2.0`. */
export const subjectOf = ({ verb, wave, version }: LoggedOrder): string =>
  `${verb} ${wave ? `wave ${wave} of ` : ''}${version}`;
