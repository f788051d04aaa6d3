import { appendFileSync, readFileSync, writeFileSync } from 'node:fs';
import { latestRun } from '../../src/cli/fleet/runs.js';
import { idOf, kinds, secretData } from '../../src/lib/kube/objects.js';
import { parseWorkflowId } from '../../src/engine/operation.js';
import { offerVersions, projectNamespace } from '../../src/sandbox/shoots/index.js';
import { sleepUnlessAborted } from '../../src/lib/timing.js';
import type { World } from '../support/index.js';
import { diceFor } from './dice.js';
import { orphans } from './evidence.js';
import { faultsOn } from './faults.js';
import { planFaults } from './plan.js';
import { startProcesses } from './processes.js';
import { type FaultProxy, startProxy } from './proxy.js';
import { kymaSubject, publishModules } from './subjects/kyma.js';
import { packageSubject } from './subjects/package.js';
import { rolloutSubject } from './subjects/rollout.js';
import { kubernetesVersions, shootSubject } from './subjects/shoot.js';
import { asUser, Ledger, type Subject } from './subjects/subject.js';
import { temporalDataOf } from './temporal-data.js';
import { beOnCall, live, persist } from './users.js';

export interface Settings {
  seed: number;
  faults: number;
}

const settleMs = 150_000;
const stormMs = ({ faults }: Settings) => Math.max(40_000, faults * 850);
/** A fault waits for something to hit, so on a slow machine the last come late. */
export const stormLimitMs = (settings: Settings) => 200_000 + 2 * stormMs(settings);

/** A short run has the time for a smaller fleet. */
export const fleetFor = ({ faults }: Settings) =>
  faults < 100
    ? { staying: 2, changing: 0, shoots: 1, lives: 1 }
    : { staying: 3, changing: 2, shoots: 2, lives: Infinity };

async function populate(world: World, proxy: FaultProxy, ledger: Ledger, settings: Settings) {
  const { staying, shoots } = fleetFor(settings);
  const { client } = world.controlPlane;
  const account = crypto.randomUUID();
  proxy.secrets.add(account);
  const cloud = idOf(kinds.Secret, 'local', projectNamespace);
  const stored = await client.apply({ ...cloud, data: secretData({ account }) }, asUser);
  ledger.enter('the project', client, stored, ({ data }) => data);
  await offerVersions(client, kubernetesVersions);
  await publishModules(world, proxy);

  const rollout = await rolloutSubject(world, proxy, world.simulated.slice(0, staying));
  const runtimes = [...world.runtimes, ...world.simulated.slice(staying)];
  const subjects: Subject[] = [
    rollout,
    ...runtimes.map((runtime) => kymaSubject(world, proxy, ledger, runtime)),
    ...Array.from({ length: shoots }, (_, index) => shootSubject(world, ledger, `s${index + 1}`)),
    await packageSubject(world, ledger, 'provider'),
    await packageSubject(world, ledger, 'configuration'),
  ];
  return { subjects, halfDoneRollout: () => rollout.halfDone().catch(() => undefined) };
}

async function expectNoOpenRun({ temporal: { client } }: World, { writes }: FaultProxy) {
  const open = [];
  const query = 'ExecutionStatus = "Running" AND WorkflowType != "sweep"';
  for await (const { workflowId, searchAttributes } of client.workflow.list({ query }))
    open.push(`${workflowId} ${JSON.stringify(searchAttributes)}`);
  // The list lags behind a run that a late signal has started, whose plan takes the converged mark away.
  const writers = new Set(writes.flatMap(({ writer }) => writer?.workflowId ?? []));
  await Promise.all(
    [...writers].map(async (workflowId) => {
      const ref = parseWorkflowId(workflowId);
      if (ref && (await latestRun(client, ref))?.open) open.push(workflowId);
    }),
  );
  if (open.length > 0) throw new Error(`still open: ${open.join(', ')}`);
}

/** Runs the fleet under faults, lets it settle, and gathers the evidence. `logs/chaos.log` has the story. */
export async function runStorm(world: World, settings: Settings) {
  const startedAt = Date.now();
  const counts = { faults: {}, changes: {} };
  function note(what: keyof typeof counts, kind: string, detail = '') {
    counts[what][kind] = (counts[what][kind] ?? 0) + 1;
    appendFileSync(world.logFile('chaos'), `${new Date().toISOString()} ${kind} ${detail}\n`);
  }
  const tell = (news: string) => console.log(`${Math.round((Date.now() - startedAt) / 1000)} s: ${news}`);

  const proxy = await startProxy(world);
  const ledger = new Ledger();
  const temporalData = temporalDataOf(world);
  const [processes, { subjects, halfDoneRollout }] = await Promise.all([
    startProcesses(world, proxy),
    populate(world, proxy, ledger, settings),
  ]);
  tell('Pawl is up, and the faults begin');

  const [calm, deadline] = [new AbortController(), new AbortController()];
  const orphansOf = (subject: Subject) => orphans(proxy.writes, subject, proxy.exists);
  async function check(subject: Subject) {
    await subject.expectConverged();
    const left = await orphansOf(subject);
    if (left.length > 0) throw new Error(left.join(', '));
  }
  const onCall = beOnCall(world, () => note('changes', 'hold retried'), deadline.signal);
  const obstacles = subjects.map(async (subject) => {
    const { workflowId } = subject;
    const done = (change: string) => note('changes', change, workflowId);
    const dice = diceFor(settings.seed, workflowId);
    // Releases go on to the end, so that the last faults too have something to hit.
    const lives = workflowId.startsWith('rollout/') ? Infinity : fleetFor(settings).lives;
    const obstacle = await live(subject, {
      dice,
      lives,
      check,
      done,
      calm: calm.signal,
      deadline: deadline.signal,
    });
    return obstacle ? [`${workflowId}: ${obstacle}`] : [];
  });

  const faults = faultsOn({ world, proxy, processes, temporalData, halfDoneRollout, signal: calm.signal });
  const overtime = setTimeout(() => calm.abort(), stormLimitMs(settings));
  const stormStartedAt = Date.now();
  let hits = 0;
  await Promise.all(
    planFaults(settings.faults, diceFor(settings.seed, 'plan')).map(async (lane, laneNumber) => {
      for (const [index, { kind, due }] of lane.entries()) {
        const dueAt = stormStartedAt + due * stormMs(settings);
        const dice = diceFor(settings.seed, `fault/${laneNumber}/${index}`);
        await sleepUnlessAborted(Math.max(0, dueAt - Date.now()), calm.signal);
        let hit: string | undefined;
        while (!calm.signal.aborted && !(hit = await faults[kind](dice)))
          await sleepUnlessAborted(300, calm.signal);
        if (!hit) return;
        note('faults', kind, hit);
        if (++hits % 50 === 0) tell(`${hits} faults`);
      }
    }),
  );
  clearTimeout(overtime);
  calm.abort();
  tell(`${hits} faults have hit, and no more will`);

  const patience = setTimeout(() => deadline.abort(), settleMs);
  const unconverged = (await Promise.all(obstacles)).flat();
  const openRuns = await persist(() => expectNoOpenRun(world, proxy), deadline.signal);
  clearTimeout(patience);
  deadline.abort();
  await onCall;
  await processes.stop();
  tell(unconverged.length > 0 || openRuns ? 'the fleet has not settled' : 'the fleet has settled');

  // With Pawl stopped, so that nothing that it did late goes unseen.
  const once = AbortSignal.abort();
  for (const subject of unconverged.length > 0 ? [] : subjects) {
    const relapse = await persist(subject.expectConverged, once);
    if (relapse) unconverged.push(`${subject.workflowId} did not stay converged: ${relapse}`);
  }
  await ledger.close();
  const runs = await temporalData.everyRun(proxy.writes);
  for (const [name, records] of Object.entries({ writes: proxy.writes, runs }))
    writeFileSync(world.logFile(name), records.map((record) => JSON.stringify(record)).join('\n'));
  return {
    counts,
    unconverged: [...unconverged, ...(openRuns ? [openRuns] : [])],
    orphans: (await Promise.all(subjects.map(orphansOf))).flat(),
    belongings: ledger.closed,
    crashes: processes.crashes,
    writes: proxy.writes,
    secrets: proxy.secrets,
    runs,
    logs: [...processes.logs(), ["Temporal's log", readFileSync(world.logFile('temporal'), 'utf8')]],
  };
}
