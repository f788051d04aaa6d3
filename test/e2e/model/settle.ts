// Lets Pawl answer a round of steps, and holds every pair to the oracle.
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { isDeleting } from '../../../src/lib/kube/objects.js';
import type { World } from '../../support/index.js';
import { sweepNow } from '../../support/kyma.js';
import { losses, outstanding, untruths } from './oracle.js';
import { kymaName, namespace, type Observation, observe, type Pair, remember } from './state.js';

const limitMs = 300_000;
const pollMs = 250;
/** Polls with nothing under way after which only a sweep can help, as with a CRD that has become empty. */
const pollsBeforeSweep = 6;
/** Such polls after which a problem is there to stay. Time in which Pawl is at work does not count. */
const pollsBeforeFailure = 48;

/** The Kyma's run has ended, or only waits. */
async function isIdle({ temporal }: World) {
  const { raw } = await temporal.client.workflow.getHandle(`kyma/${namespace}/${kymaName}`).describe();
  const isWriting = raw.pendingActivities?.some(({ activityType }) => !activityType.name.startsWith('await'));
  return !raw.pendingWorkflowTask && !isWriting;
}

/** What goes on by itself: a deletion in the runtime, a pod's start, or a rollout. */
function* underWay(pair: Pair, { live, statuses, rollouts }: Observation) {
  if (live.some(isDeleting)) yield 'an object is being deleted';
  for (const module of pair.modules) {
    if (statuses[module]?.state === 'Processing') yield `${module} is Processing`;
    // A rollout halts on a refused release only at its deadline.
    if (statuses[module]?.state === 'Error') continue;
    const { state, awaiting, message } = rollouts[module] ?? {};
    if (['Progressing', 'RollingBack'].includes(state) && !awaiting)
      yield `${module} is ${state}: ${message}`;
  }
}

type Rule = (pair: Pair, seen: Observation) => Iterable<string>;

export class Violation extends Error {
  constructor(readonly found: { pair: Pair; problem: string }[]) {
    super(found.map(({ problem }) => problem).join('\n'));
  }
}

export const sweepAll = (world: World) => Promise.all([sweepNow(world), sweepNow(world, 'rollout')]);

/** A record that a restore has left behind its clusters halts at the next release, and asks a person. */
async function resumeLost(world: World, { modules }: Pair, { rollouts }: Observation) {
  const lost = modules.filter(
    (each) => rollouts[each]?.state === 'Halted' && rollouts[each].message.includes('was lost'),
  );
  for (const module of lost)
    expect(await world.pawl(['rollout', 'resume', `${module}/regular`])).toMatchObject({ code: 0 });
  return lost.length > 0;
}

export async function settle(world: World, pairs: Pair[]) {
  const deadline = Date.now() + limitMs;
  for (let idlePolls = 0, sweptAt = 0; ; await sleep(pollMs)) {
    const isLate = Date.now() > deadline;
    if (!isLate && !(await isIdle(world))) continue;
    const seenOf = await observe(world);
    const by = (rule: Rule) =>
      pairs.flatMap((pair) => [...rule(pair, seenOf(pair))].map((problem) => ({ pair, problem })));

    const lost = by(losses);
    if (lost.length > 0) throw new Violation(lost);
    const resumed = await Promise.all(pairs.map((pair) => resumeLost(world, pair, seenOf(pair))));
    if (resumed.includes(true) && !isLate) continue;
    const [untrue, open, moving] = [by(untruths), by(outstanding), by(underWay)];
    const problems = [...untrue, ...open, ...moving];
    const whenIdle = await isIdle(world);
    if (whenIdle && problems.length === 0) {
      for (const pair of pairs) remember(pair, seenOf(pair));
      return seenOf;
    }
    if (whenIdle && moving.length === 0) idlePolls += 1;
    if (problems.length > 0 && (isLate || idlePolls >= pollsBeforeFailure)) throw new Violation(problems);
    if (isLate) throw new Error('the run never comes to rest');
    if (untrue.length > 0 || idlePolls < sweptAt + pollsBeforeSweep) continue;
    sweptAt = idlePolls;
    await sweepAll(world);
  }
}
