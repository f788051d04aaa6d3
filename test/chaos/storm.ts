import { setMaxListeners } from 'node:events';
import { readFileSync } from 'node:fs';
import { latestRun } from '../../src/cli/fleet/runs.js';
import { idOf, kinds, secretData } from '../../src/lib/kube/objects.js';
import { parseWorkflowId } from '../../src/engine/operation.js';
import { offerVersions, projectNamespace } from '../../src/sandbox/shoots/index.js';
import { withContext } from '../../src/lib/errors.js';
import { sleepUnlessAborted } from '../../src/lib/timing.js';
import { eventually, type World } from '../support/index.js';
import { diceFor } from './dice.js';
import { orphans } from './evidence.js';
import { faultsOn } from './faults.js';
import { type Journal, openJournal } from './journal.js';
import { planFaults } from './plan.js';
import { startProcesses } from './processes.js';
import { type FaultProxy, startProxy } from './proxy.js';
import { kymaSubject, publishModules } from './subjects/kyma.js';
import { mandatorySubject } from './subjects/mandatory.js';
import { packageSubject } from './subjects/package.js';
import { rolloutSubject } from './subjects/rollout.js';
import { kubernetesVersions, shootSubject } from './subjects/shoot.js';
import { asUser, Ledger, type Subject } from './subjects/subject.js';
import { webhookSubject } from './subjects/webhook.js';
import { temporalDataOf } from './temporal-data.js';
import { beOnCall, live, persist } from './users.js';

export interface Settings {
  seed: number;
  faults: number;
  /** The mean time between two faults. */
  intervalMs: number;
}

const settleMs = 240_000;
/** This schedule sets a run's length. The fleet is busy throughout, so it sets its cost too. */
export const stormMs = ({ faults, intervalMs }: Settings) => Math.max(40_000, faults * intervalMs);
/** A fault waits for something to hit, so on a slow machine the last come late. */
export const stormLimitMs = (settings: Settings) => stormMs(settings) + 180_000;

/** A short run has the time for a smaller fleet, and for one life of each subject. */
export const fleetFor = ({ faults }: Settings) =>
  faults < 100
    ? { staying: 2, changing: 0, shoots: 1, lives: 1, hurried: true }
    : { staying: 3, changing: 2, shoots: 2, lives: Infinity, hurried: false };

async function populate(world: World, proxy: FaultProxy, ledger: Ledger, settings: Settings) {
  const { staying, shoots, hurried } = fleetFor(settings);
  const { client } = world.controlPlane;
  const account = crypto.randomUUID();
  proxy.secrets.add(account);
  const cloud = idOf(kinds.Secret, 'local', projectNamespace);
  const stored = await client.apply({ ...cloud, data: secretData({ account }) }, asUser);
  ledger.enter('the project', client, stored, ({ data }) => data);
  await offerVersions(client, kubernetesVersions);
  await publishModules(world, proxy);

  const rollout = await rolloutSubject(world, proxy, world.simulated.slice(0, staying));
  const webhook = await webhookSubject(world);
  const runtimes = [...world.runtimes, ...world.simulated.slice(staying)];
  const subjects: Subject[] = [
    rollout,
    ...runtimes.map((runtime) => kymaSubject(world, proxy, ledger, runtime)),
    ...Array.from({ length: shoots }, (_, index) => shootSubject(world, ledger, `s${index + 1}`)),
    await packageSubject(world, ledger, 'provider'),
    await packageSubject(world, ledger, 'configuration'),
    await mandatorySubject(world, hurried),
    webhook,
  ];
  return { subjects, rollout, vandal: webhook.vandal };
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

/** Simulated clusters end with the run, so this keeps every object that Pawl wrote as it now is. */
async function keepObjects(proxy: FaultProxy, journal: Journal) {
  for (const [path, write] of new Map(proxy.writes.map((each) => [each.server + each.object, each]))) {
    const object = await proxy.read(write).catch(String);
    if (object) journal.keep('objects', [{ path, object }]);
  }
}

/** Runs the fleet under faults, lets it settle, and gathers the evidence. `logs/chaos.log` has the story. */
export async function runStorm(world: World, settings: Settings) {
  const proxy = await startProxy(world);
  const journal = openJournal(world, proxy, settings.faults);
  world.onStop(journal.close);
  const { counts, note, tell } = journal;
  const ledger = new Ledger();
  const temporalData = temporalDataOf(world);
  const [processes, { subjects, rollout, vandal }] = await Promise.all([
    startProcesses(world, proxy, journal),
    populate(world, proxy, ledger, settings),
  ]);
  // Temporal is emptied during a release, which under faults would not begin until a short run is over.
  if (fleetFor(settings).hurried) await eventually(rollout.expectConverged, { intervalMs: 500 });
  tell('Pawl is up, and the faults begin');

  const [calm, deadline] = [new AbortController(), new AbortController()];
  setMaxListeners(0, calm.signal, deadline.signal);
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
      waits: (why) => journal.waits(workflowId, why),
      calm: calm.signal,
      deadline: deadline.signal,
    });
    return obstacle ? [`${workflowId}: ${obstacle}`] : [];
  });

  const halfDoneRollout = () => rollout.halfDone().catch(() => undefined);
  const faults = faultsOn({
    world,
    proxy,
    processes,
    temporalData,
    vandal,
    halfDoneRollout,
    signal: calm.signal,
  });
  const overtime = setTimeout(() => calm.abort(), stormLimitMs(settings));
  const stormStartedAt = Date.now();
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
      }
    }),
  );
  clearTimeout(overtime);
  calm.abort();
  tell(`${journal.hits()} faults have hit, and no more will`);

  const patience = setTimeout(() => deadline.abort(), settleMs);
  const unconverged = (await Promise.all(obstacles)).flat();
  // A subject whose life is over can still be disturbed, by a fault or by the mandatory module.
  async function expectRest() {
    processes.expectAllAtWork();
    for (const subject of unconverged.length > 0 ? [] : subjects)
      await subject
        .expectConverged()
        .catch((error) => Promise.reject(withContext(subject.workflowId, error)));
    await expectNoOpenRun(world, proxy);
  }
  const unrest = await persist(expectRest, deadline.signal, (why) => journal.waits('the fleet', why));
  clearTimeout(patience);
  deadline.abort();
  await onCall;
  await processes.stop();
  tell(unconverged.length > 0 || unrest ? 'the fleet has not settled' : 'the fleet has settled');

  // With Pawl stopped, so that nothing that it did late goes unseen.
  const once = AbortSignal.abort();
  for (const subject of unconverged.length > 0 ? [] : subjects) {
    const relapse = await persist(subject.expectConverged, once);
    if (relapse) unconverged.push(`${subject.workflowId} did not stay converged: ${relapse}`);
  }
  await ledger.close();
  if (unrest) unconverged.push(unrest);
  const left = (await Promise.all(subjects.map(orphansOf))).flat();
  if (unconverged.length > 0 || left.length > 0) await keepObjects(proxy, journal);
  const runs = await temporalData.everyRun(proxy.writes);
  journal.keep('runs', runs);
  journal.close();
  return {
    counts,
    unconverged,
    orphans: left,
    claims: proxy.claims,
    starters: processes.starters,
    belongings: ledger.closed,
    crashes: processes.crashes,
    writes: proxy.writes,
    secrets: proxy.secrets,
    runs,
    logs: [...processes.logs(), ["Temporal's log", readFileSync(world.logFile('temporal'), 'utf8')]],
  };
}
