// What each order is called, what it says once given, and how it is refused.
import { describeHold, holdOf } from '../../engine/annotations.js';
import { effectsOnSiblings, waitForHold } from '../../operations/rollout/rules/orders.js';
import {
  freezeId,
  type Rollout,
  type RolloutStatus,
  type Verb,
} from '../../operations/rollout/rules/types.js';
import { withContext } from '../../lib/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { describeFreeze } from '../freeze.js';
import { listRollouts, nameOf } from './records.js';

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

/** What an order must wait for, and what else it touches. */
export async function noticesOn(client: KubeClient, verb: Verb, record: Rollout): Promise<string[]> {
  const rejects = verb === 'abort' || verb === 'rollback';
  const [freeze, all] = await Promise.all([
    client.get(freezeId),
    rejects ? listRollouts(client, record.metadata.namespace ?? '') : [],
  ]);
  const [hold, wait] = [holdOf(record), waitForHold(record)];
  return [
    ...effectsOnSiblings(record, all),
    ...(freeze ? [describeFreeze(freeze)] : []),
    ...(hold && wait ? [`It is ${describeHold(hold)}`, `The order waits: ${wait}`] : []),
  ];
}

export const refusalOf = (verb: Verb, record: Rollout, error: unknown): Error =>
  withContext(`cannot ${verb === 'rollback' ? 'roll back' : verb} ${nameOf(record)}`, error);
