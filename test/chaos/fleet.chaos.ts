import { afterAll, beforeAll, expect, test } from 'vitest';
import { silenceKeys } from '../../src/operations/watcher/rules/silence.js';
import { failures } from '../support/failures.js';
import { startWorld, type World } from '../support/index.js';
import { lateness, leaks, losses, twoWriters, workflowFaults, type Write } from './evidence.js';
import { leaderSignals, takeovers, twoLeaders } from './leadership.js';
import { shares } from './plan.js';
import { fleetFor, runStorm, type Settings, stormLimitMs, stormMs } from './storm.js';
import { isWatcherAuthority } from './subjects/kyma.js';
import { webhookPods } from './subjects/webhook.js';

const settings: Settings = JSON.parse(
  process.env.PAWL_CHAOS ?? '{"seed": 1, "faults": 40, "intervalMs": 500}',
);

/** The writes that are meant to come from a workflow other than the object's own. */
function mayShare({ writer, method, object, annotations }: Write) {
  // The listener and the sweep note whether a runtime's watcher is heard from.
  if (annotations?.every((key) => Object.values(silenceKeys).includes(key))) return true;
  // The starter and the sweep both keep the Seed's status.
  if (object.includes('/seeds/')) return true;
  // Each package keeps its own entry in the one Lock.
  if (object.endsWith('/locks/lock')) return true;
  // The leader's own loops mark what shoots use, keep Projects' roles and take scheduled snapshots.
  if (!writer && /gardener\.cloud|\/namespaces\/garden(-local)?\/secrets/.test(object)) return true;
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
    console.log(`Seed ${settings.seed}, ${settings.faults} faults, due within ${stormMs(settings) / 1000} s`);
    const { staying, changing } = fleetFor(settings);
    const standIns = ['shoots', 'packages', webhookPods];
    world = await startWorld({ simulated: staying + changing, garbageCollector: true, standIns });
    console.log(`The story is in ${world.logFile('chaos')}. The folder is kept unless the run passes.`);
    // No test runs after a hook that fails or times out, so none would ask for the folder to be kept.
    failures.seen = true;
    outcome = await runStorm(world, settings);
    failures.seen = false;

    const { counts, writes, runs, belongings, secrets, claims, starters } = outcome;
    const late = lateness(writes, runs);
    console.table(counts.faults);
    console.table(counts.changes);
    console.log(
      `Seed ${settings.seed}: judged ${writes.length} writes, ${runs.length} runs, ` +
        `${belongings.length} users' objects and ${secrets.size} secret values. ` +
        `The Lease changed hands ${takeovers(claims).length} times, and ${starters.filter(({ resigned }) => resigned).length} leaders resigned. ` +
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

test('only one starter led at a time, and another took over from each that was killed or frozen', () => {
  const { claims, starters, runs, counts } = outcome;
  expect(twoLeaders(claims, starters, runs)).toEqual([]);
  expect(takeovers(claims).length).toBeGreaterThanOrEqual(
    counts.faults['leader killed'] + counts.faults['leader frozen'],
  );
  expect(leaderSignals(runs, starters).length).toBeGreaterThan(10);
});

test('no secret is in a history or a log', () => {
  const histories = outcome.runs.map((run) => [`${run.workflowId} ${run.runId}`, JSON.stringify(run.events)]);
  expect(leaks(outcome.secrets, [...histories, ...outcome.logs])).toEqual([]);
  expect([...outcome.secrets].some((secret) => secret.includes('PRIVATE KEY'))).toBe(true);
});

test('no process ended by itself, and no workflow code broke', () => {
  expect([...outcome.crashes, ...workflowFaults(outcome.runs)]).toEqual([]);
});
