// What each order is called, what it says once given, and how it is refused.
import type { Rollout, RolloutStatus, Verb } from '../../operations/rollout/rules/types.js';
import { withContext } from '../../lib/errors.js';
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
      `${target} is rejected. Clusters that run a rejected version are going back to ${lastGood}. Any that had ${target} before this rollout keep it, as do pinned ones.`,
  },
};

export const refusalOf = (verb: Verb, record: Rollout, error: unknown): Error =>
  withContext(`cannot ${verb === 'rollback' ? 'roll back' : verb} ${nameOf(record)}`, error);
