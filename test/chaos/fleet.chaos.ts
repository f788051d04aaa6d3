import { afterAll, beforeAll, expect, test } from 'vitest';
import { silenceKeys } from '../../src/operations/watcher/rules/silence.js';
import { startWorld, type World } from '../support/index.js';
import { lateness, leaks, losses, twoWriters, workflowFaults, type Write } from './evidence.js';
import { shares } from './plan.js';
import { fleetFor, runStorm, type Settings, stormLimitMs } from './storm.js';
import { isWatcherAuthority } from './subjects/kyma.js';

const settings: Settings = JSON.parse(process.env.PAWL_CHAOS ?? '{"seed": 1, "faults": 40}');

/** The writes that are meant to come from a workflow other than the object's own. */
function mayShare({ writer, method, object, annotations }: Write) {
  // The listener and the sweep note whether a runtime's watcher is heard from.
  if (annotations?.every((key) => Object.values(silenceKeys).includes(key))) return true;
  // The starter and the sweep both keep the Seed's status.
  if (object.includes('/seeds/')) return true;
  // Admissions on Kymas, the mark on a governed catalog entry, and a shoot's health.
  if (writer?.workflowId.startsWith('rollout/')) return /\/(kymas|modulereleasemetas)\//.test(object);
  if (writer?.workflowId.startsWith('pawl-sweep-shoot')) return object.includes('/shoots/');
  // Whoever needs the CA first creates it, which only one can.
  return method === 'POST' && isWatcherAuthority(object);
}

let world: World;
let outcome: Awaited<ReturnType<typeof runStorm>>;

beforeAll(
  async () => {
    console.log(`Seed ${settings.seed}, ${settings.faults} faults`);
    const { staying, changing } = fleetFor(settings);
    const standIns = ['shoots', 'packages'];
    world = await startWorld({ simulated: staying + changing, garbageCollector: true, standIns });
    outcome = await runStorm(world, settings);

    const { counts, writes, runs, belongings, secrets } = outcome;
    const late = lateness(writes, runs);
    console.table(counts.faults);
    console.table(counts.changes);
    console.log(
      `Seed ${settings.seed}: judged ${writes.length} writes, ${runs.length} runs, ` +
        `${belongings.length} users' objects and ${secrets.size} secret values. ` +
        `${late.length} writes came after their activity's end, by at most ${Math.round(Math.max(0, ...late))} ms.`,
    );
  },
  stormLimitMs(settings) + 600_000,
);
afterAll(() => world?.stop());

test('every fault hit, and every kind did', () => {
  const kinds = [...Object.values(shares).flatMap(Object.keys), 'Temporal emptied'];
  expect(Object.keys(outcome.counts.faults).sort()).toEqual(kinds.sort());
  expect(Object.values(outcome.counts.faults).reduce((sum, count) => sum + count)).toBe(settings.faults);
});

test('everything converges, a rollout that Temporal lost included, and no run stays open', () => {
  expect(outcome.unconverged).toEqual([]);
});

test("no user's resource is lost", () => {
  expect(losses(outcome.belongings)).toEqual([]);
  expect(outcome.belongings.length).toBeGreaterThan(5);
});

test('nothing is orphaned', () => {
  expect(outcome.orphans).toEqual([]);
});

test('no object had two writers', () => {
  expect(twoWriters(outcome.writes, outcome.runs, mayShare)).toEqual([]);
  expect(outcome.writes.length).toBeGreaterThan(100);
});

test('no secret is in a history or a log', () => {
  const histories = outcome.runs.map((run) => [`${run.workflowId} ${run.runId}`, JSON.stringify(run.events)]);
  expect(leaks(outcome.secrets, [...histories, ...outcome.logs])).toEqual([]);
  expect([...outcome.secrets].some((secret) => secret.includes('PRIVATE KEY'))).toBe(true);
});

test('no process ended by itself, and no workflow code broke', () => {
  expect([...outcome.crashes, ...workflowFaults(outcome.runs)]).toEqual([]);
});
