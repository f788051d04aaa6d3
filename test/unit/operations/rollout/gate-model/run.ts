// Plays a seed, and cuts a failure down to the steps that it needs.
import { diceFor } from '../../../../chaos/dice.js';
import { releaseToAll } from './drills.js';
import { Oracle, Violation } from './oracle.js';
import { Pawl } from './pawl.js';
import { anyPolicy, beginWork, stepsFor } from './steps.js';
import { tracks, World } from './world.js';

/** Each step has dice of its own, so leaving one out does not change the others' choices. */
export async function play(seed: number, numbers: number[], toEnd = true) {
  const world = new World();
  const oracle = new Oracle(world);
  const scene = { world, oracle, pawl: new Pawl(world, oracle) };
  const say = (text: string) => void world.log.push(text);
  let atEnd = false;
  const taken: number[] = [];
  try {
    const dice = diceFor(seed, 'start');
    world.policy = dice.chance(0.7) ? anyPolicy(dice) : undefined;
    const steps = stepsFor(diceFor(seed, 'kinds'));
    world.rebuilds = dice.chance(0.5);
    world.release(tracks[0], 'good');
    for (let left = dice.between(2, 6); left > 0; left--)
      world.join(world.clusters.length % 4 === 0, 'regular');
    say(`the policy is ${JSON.stringify(world.policy) ?? 'absent'}`);
    for (let left = 2; left > 0; left--) await scene.pawl.cycle();
    for (const number of numbers) {
      taken.push(number);
      const dice = diceFor(seed, `step ${number}`);
      await dice.pick(steps)({ ...scene, dice, say });
      if (dice.chance(0.5)) await beginWork({ ...scene, dice, say });
    }
    atEnd = true;
    if (toEnd) await releaseToAll(scene, say);
    return { world, oracle };
  } catch (error) {
    if (!(error instanceof Violation)) throw error;
    return { world, oracle, taken, atEnd, violation: error };
  }
}

export async function shortestFailure(seed: number, all: number[]) {
  let failure = await play(seed, all);
  let numbers = failure.taken!;
  for (const size of [16, 4, 1])
    for (let end = numbers.length; end > 0; end -= size) {
      const fewer = numbers.filter((_, index) => index < end - size || index >= end);
      const result = await play(seed, fewer, failure.atEnd);
      if (result.violation?.rule === failure.violation!.rule) [numbers, failure] = [result.taken!, result];
    }
  return [`Seed ${seed}: ${failure.violation!.message}`, ...failure.world.log].join('\n');
}
