// Random releases, removals, restores and users' changes against the real Pawl. See docs/model-test.md.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { diceFor } from '../../chaos/dice.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { snapshot } from '../../support/restore.js';
import { policyOf } from '../rollouts/support.js';
import { pairNames } from './objects.js';
import { isAhead, leftBehind } from './oracle.js';
import { settle, sweepAll, Violation } from './settle.js';
import { kymaName, newPair, type Observation, type Pair } from './state.js';
import { release, stepKinds, takeStep } from './steps.js';

function setting(name: string, otherwise: number) {
  const text = process.env[name];
  if (text && !/^\d+$/.test(text)) throw new Error(`${name} must be a whole number, not "${text}"`);
  return text ? Number(text) : otherwise;
}

const seed = setting('PAWL_MODEL_SEED', 1);
const steps = setting('PAWL_MODEL_STEPS', 98);
const onlyPair = process.env.PAWL_MODEL_PAIR;
if (onlyPair && !pairNames.includes(onlyPair)) throw new Error(`PAWL_MODEL_PAIR must be one of ${pairNames}`);

type Side = 'runtime' | 'controlPlane';
const sideNames = { runtime: 'runtime', controlPlane: 'control plane' };

/** A round is a step of every pair, or one restore of the backup taken before round `from`. */
function planRounds() {
  const dice = diceFor(seed, 'restores');
  const rounds: { restore?: Side; from?: number }[] = [];
  for (let taken = 0, sides: Side[] = []; taken < steps;) {
    const round = rounds.length;
    if (sides.length === 0) sides = dice.shuffled<Side>(['runtime', 'controlPlane']);
    const restore = round % 5 === 4 ? sides.pop() : undefined;
    rounds.push(restore ? { restore, from: Math.max(0, round - dice.between(1, 7)) } : {});
    taken += restore ? 1 : pairNames.length;
  }
  return rounds;
}

let world: World;
const pairs = (onlyPair ? [onlyPair] : pairNames).map((name) => newPair(seed, name));

beforeAll(async () => {
  world = await startWorld({ garbageCollector: true });
  const flags = {
    'kyma-requeue-success-interval': noSweep,
    'enable-kcp-watcher': false,
    'k8s-client-qps': 0,
    'k8s-skr-client-qps': 0,
    // Refused releases are tried again at each round's signal, and need not be in between.
    'failure-base-delay': '2s',
    'failure-max-delay': '10s',
  };
  const pawl = await world.startPawl({ flags });
  const modules = pairs.filter(({ governed }) => governed).flatMap((pair) => pair.modules);
  const policy = policyOf({ modules, waves: [{ name: 'all', percent: 100 }] });
  if (modules.length > 0) await world.controlPlane.client.apply(policy, asUser);
  await pawl.ready;
});
afterAll(() => world?.stop());

async function install() {
  for (const pair of pairs)
    for (const module of pair.modules) pair.history.push(`install: ${await release(world, pair, module)}`);
  await world.addKyma(kymaName, world.runtimes[0], { modules: pairs.flatMap(({ modules }) => modules) });
  await eventually(() => kymaIn(world, kymaName, world.runtimes[0]).handle().describe());
}

/** The model's memory of a side is saved and restored with it. */
async function backUp(side: Side) {
  const backup = await snapshot(world, side === 'runtime' ? world.runtimes[0] : world.controlPlane);
  const saved = pairs.map((pair) => ({
    pair,
    state: structuredClone(pair[side]),
    step: pair.history.length,
  }));
  return async function restore() {
    await backup.restore();
    for (const { pair, state, step } of saved) {
      pair[side] = state;
      pair.history.push(`restore of the ${sideNames[side]}: as it was after step ${step}`);
    }
    await sweepAll(world);
    return `restore of the ${sideNames[side]}`;
  };
}

/** The situations that the rules are about, counted to show that the steps lead into them. */
function* situations(pair: Pair, seen: Observation) {
  for (const { kind } of leftBehind(pair, seen)) yield `kept: ${kind}`;
  for (const module of pair.modules) {
    const state = seen.statuses[module]?.state ?? 'removed';
    yield `module: ${state}${isAhead(pair, module) ? ', ahead of the control plane' : ''}`;
  }
}

function reportOf({ found }: Violation) {
  const reports = [...new Set(found.map(({ pair }) => pair))].map((pair) => [
    `\n${pair.name}${pair.governed ? ', under a policy' : ''}:`,
    ...found.filter((each) => each.pair === pair).map(({ problem }) => `  ! ${problem}`),
    ...pair.history.map((step, index) => `  ${index + 1}. ${step}`),
    `  Alone: PAWL_MODEL_SEED=${seed} PAWL_MODEL_STEPS=${steps} PAWL_MODEL_PAIR=${pair.name} npm run test:model`,
  ]);
  return reports.flat().join('\n');
}

const tally = (names: string[]) =>
  [...new Set(names)]
    .sort()
    .map((name) => `${String(names.filter((each) => each === name).length).padStart(6)}  ${name}`)
    .join('\n');

// Each round has a limit of its own.
test(`${steps} random steps from seed ${seed} lose nothing, and Ready is true`, { timeout: 0 }, async () => {
  const rounds = planRounds();
  const restores = new Map<object, () => Promise<string>>();
  const [taken, reached]: string[][] = [[], []];
  const startedAt = Date.now();
  try {
    await install();
    await settle(world, pairs);
    for (const [index, round] of rounds.entries()) {
      for (const later of rounds.filter(({ from }) => from === index))
        restores.set(later, await backUp(later.restore));
      const begun = round.restore ? [restores.get(round)()] : pairs.map((pair) => takeStep(world, pair));
      taken.push(...(await Promise.all(begun)));
      restores.delete(round);
      const seenOf = await settle(world, pairs);
      reached.push(...pairs.flatMap((pair) => [...situations(pair, seenOf(pair))]));
    }
  } catch (error) {
    if (error instanceof Violation)
      expect.fail(`Seed ${seed}, after ${taken.length} steps${reportOf(error)}`);
    throw error;
  } finally {
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    console.log(
      `Seed ${seed}: ${taken.length} steps in ${seconds} s\n${tally(taken)}\nSeen after them:\n${tally(reached)}`,
    );
  }
  // A long run that never takes some kind of step has a fault of its own.
  if (steps >= 1000 && !onlyPair)
    expect(Object.keys(stepKinds).filter((kind) => !taken.includes(kind))).toEqual([]);
});
