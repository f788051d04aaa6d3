// Random releases, removals, restores and users' changes against the real Pawl. See docs/explanation/model-test.md.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { signalChanged } from '../../../src/engine/temporal/signal.js';
import { diceFor } from '../../chaos/dice.js';
import { noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { snapshot } from '../../support/restore.js';
import { policyOf } from '../rollouts/support.js';
import { pairNames } from './objects.js';
import { isAhead, leftBehind } from './oracle.js';
import { settle, sweepAll, Violation } from './settle.js';
import { kymaName, namespace, newPair, type Observation, type Pair } from './state.js';
import { moduleSteps, release, takeSteps, usersSteps } from './steps.js';

function setting(name: string, otherwise: number) {
  const text = process.env[name];
  if (text && !/^\d+$/.test(text)) throw new Error(`${name} must be a whole number, not "${text}"`);
  return text ? Number(text) : otherwise;
}

const seed = setting('PAWL_MODEL_SEED', 1);
const steps = setting('PAWL_MODEL_STEPS', 100);
const onlyPair = process.env.PAWL_MODEL_PAIR;
if (onlyPair && !pairNames.includes(onlyPair)) throw new Error(`PAWL_MODEL_PAIR must be one of ${pairNames}`);

/** In rounds. */
const oldestBackup = 7;

type Side = 'runtime' | 'controlPlane';
const sideNames = { runtime: 'runtime', controlPlane: 'control plane' };

/** Round 2 and every sixth restore a backup taken before round `from`. The sides take turns. */
function restoreIn(round: number) {
  if (round !== 2 && round % 6 !== 5) return undefined;
  const side: Side = (seed + Math.floor((round + 1) / 6)) % 2 ? 'controlPlane' : 'runtime';
  return { side, from: Math.max(0, round - diceFor(seed, `restore ${round}`).between(1, oldestBackup)) };
}

let world: World;
let pawl: PawlProcess;
let pairs = (onlyPair ? [onlyPair] : pairNames).map((name) => newPair(seed, name));

beforeAll(async () => {
  world = await startWorld({ garbageCollector: true });
  const flags = {
    'kyma-requeue-success-interval': noSweep,
    'enable-kcp-watcher': false,
    'k8s-client-qps': 0,
    'k8s-skr-client-qps': 0,
    // Refused releases are tried again at each round's signal, and need not be in between.
    'failure-base-delay': '15s',
    'failure-max-delay': '15s',
  };
  pawl = await world.startPawl({ flags });
  const modules = pairs.filter(({ governed }) => governed).flatMap((pair) => pair.modules);
  const policy = policyOf({ modules, waves: [{ name: 'all', percent: 100 }] });
  if (modules.length > 0) await world.controlPlane.client.apply(policy, asUser);
  await pawl.ready;
});
afterAll(() => world?.stop());

/** Pawl meets a round's changes together, and so plans for them once rather than once for each. */
async function atOnce(change: () => Promise<string[][]>) {
  pawl.signal('SIGSTOP');
  const taken = await change().finally(() => pawl.signal('SIGCONT'));
  await signalChanged(world.temporal.client, 'pawl', { kind: 'kyma', namespace, name: kymaName }, 'a round');
  return taken.flat();
}

/** A pair that breaks a rule is reported at once and takes no more steps, so one long run finds every fault. */
async function settleAll(broken: string[], taken: number) {
  for (;;) {
    try {
      return await settle(world, pairs);
    } catch (error) {
      if (!(error instanceof Violation)) throw error;
      broken.push(`Seed ${seed}, after ${taken} steps${reportOf(error)}`);
      console.error(broken.at(-1));
      pairs = pairs.filter((pair) => !error.found.some((each) => each.pair === pair));
    }
  }
}

const stepAll = () => atOnce(() => Promise.all(pairs.map((pair) => takeSteps(world, pair))));

const install = () =>
  atOnce(async () => {
    for (const pair of pairs)
      for (const module of pair.modules) pair.history.push(`install: ${await release(world, pair, module)}`);
    await world.addKyma(kymaName, world.runtimes[0], { modules: pairs.flatMap(({ modules }) => modules) });
    return [];
  });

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
    return [`restore of the ${sideNames[side]}`];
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
    `  Alone: PAWL_MODEL_SEED=${seed} PAWL_MODEL_STEPS=${pair.history.length} PAWL_MODEL_PAIR=${pair.name} npm run test:model`,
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
  const restores = new Map<number, () => Promise<string[]>>();
  const [taken, reached, broken]: string[][] = [[], [], []];
  const startedAt = Date.now();
  try {
    await install();
    await settleAll(broken, 0);
    for (let round = 0; taken.length < steps && pairs.length > 0; round++) {
      for (let later = round + 1; later <= round + oldestBackup; later++) {
        const restore = restoreIn(later);
        if (restore?.from === round) restores.set(later, await backUp(restore.side));
      }
      taken.push(...(await (restores.get(round) ?? stepAll)()));
      restores.delete(round);
      if (round % 10 === 9) console.log(`${taken.length} steps`);
      const seenOf = await settleAll(broken, taken.length);
      reached.push(...pairs.flatMap((pair) => [...situations(pair, seenOf(pair))]));
    }
  } finally {
    const seconds = Math.round((Date.now() - startedAt) / 1000);
    console.log(
      `Seed ${seed}: ${taken.length} steps in ${seconds} s\n${tally(taken)}\nSeen after them:\n${tally(reached)}`,
    );
  }
  if (broken.length > 0) expect.fail(broken.join('\n\n'));
  // A long run that never takes some kind of step has a fault of its own.
  if (steps >= 1000 && !onlyPair)
    expect(Object.keys({ ...usersSteps, ...moduleSteps }).filter((kind) => !taken.includes(kind))).toEqual(
      [],
    );
});
