// A rollout's orders come from its record, which has those of the CLI too and outlasts Temporal's retention.
import type { ObjectRef } from '../../engine/operation.js';
import { messageOf } from '../../lib/errors.js';
import { ordersOf } from '../../operations/rollout/rules/order-log.js';
import type { LoggedOrder, Rollout } from '../../operations/rollout/rules/types.js';
import { findObject } from '../fleet/objects.js';
import type { Sources } from '../fleet/read.js';
import type { Run } from '../fleet/runs.js';
import { describeOrder } from '../rollout/render.js';
import { printable } from '../terminal.js';
import type { Span } from './runs.js';

/** Newest first. Undefined for other kinds, or if the control plane cannot be read. */
export async function readOrders(
  { controlPlane }: Pick<Sources, 'controlPlane'>,
  ref: ObjectRef | undefined,
  { since, until }: Span,
): Promise<LoggedOrder[] | undefined> {
  if (ref?.kind !== 'rollout') return undefined;
  try {
    const { status } = ((await findObject(await controlPlane(), ref)) ?? {}) as Partial<Rollout>;
    const inSpan = (at: Date): boolean => at >= (since ?? at) && at <= (until ?? at);
    return (status ? ordersOf(status) : []).filter(({ at }) => inSpan(new Date(at))).reverse();
  } catch (error) {
    console.error(printable(`pawl: warning: the rollout's orders are not shown: ${messageOf(error)}`));
    return undefined;
  }
}

/** An order belongs to the operation that was open, or else to the one that it started. Chains are newest first. */
export const ordersIn = (chain: Run[], chains: Run[][], orders: LoggedOrder[]): LoggedOrder[] =>
  orders.filter(
    ({ at }) => chain === (chains.findLast(([last]) => (last?.closedAt ?? at) >= at) ?? chains[0]),
  );

export const renderOrders = (orders: LoggedOrder[]): string =>
  ['', 'Orders:', ...orders.map((order) => `    ${describeOrder(order)}`)].join('\n');
