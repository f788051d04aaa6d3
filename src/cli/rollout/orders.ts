// What each order is called, what it says once given, and how it is refused.
import { obey } from '../../operations/rollout/rules/record.js';
import {
  mandatoryChannel,
  type Order,
  type Rollout,
  type RolloutStatus,
  type Verb,
} from '../../operations/rollout/rules/types.js';
import { messageOf, PawlError, withContext } from '../../lib/errors.js';
import { nameOf } from './records.js';

export const orders: Record<Verb, { summary: string; done(status: RolloutStatus): string }> = {
  pause: {
    summary: 'Let no further cluster begin',
    done: ({ target }) => `${target} is paused. Clusters that have begun will finish.`,
  },
  resume: {
    summary: 'Carry on after a pause or a halt, or try a rejected version again',
    done: ({ target }) => `${target} is resumed. Failures that still stand count against the budget.`,
  },
  approve: {
    summary: 'Let the wave that is waiting go ahead',
    done: ({ target, wave }) => `wave ${wave} of ${target} is approved.`,
  },
  abort: {
    summary: 'Reject the version, and leave every cluster as it is',
    done: ({ target, previous = target }) =>
      `${target} is aborted. Clusters that have it keep it until ${previous === target ? '' : 'a rollback or '}a fixed version.`,
  },
  rollback: {
    summary: 'Reject the version, and take back the clusters that run a rejected one',
    done: ({ target, lastGood }) =>
      `${target} is rejected. Clusters that run a rejected version are going back to ${lastGood}. Any that had ${target} before this rollout keep it.`,
  },
};

export const withdrawal = 'take it off every cluster by withdrawing the module from the catalog';

export const isFirstMandatory = ({ spec, status }: Rollout): boolean =>
  spec.channel === mandatoryChannel && !status?.previous;

export function obeyed(record: Rollout, order: Order): RolloutStatus {
  if (!record.status) throw new PawlError('Rejected', 'it has not begun');
  try {
    return obey(record.status, order);
  } catch (error) {
    if (order.verb !== 'rollback' || !isFirstMandatory(record)) throw error;
    throw new PawlError('Rejected', `${messageOf(error)}; ${withdrawal}`);
  }
}

export const refusalOf = (verb: Verb, record: Rollout, error: unknown): Error =>
  withContext(`cannot ${verb === 'rollback' ? 'roll back' : verb} ${nameOf(record)}`, error);
