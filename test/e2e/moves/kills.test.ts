// One seed's Pawl is killed after each step of a move, while the next is under way.
import { Client, defaultPayloadConverter } from '@temporalio/client';
import { afterEach, expect, test } from 'vitest';
import { migrateNames, reconcileNames } from '../../../src/workflows/shoot/names.js';
import { eventually } from '../../support/index.js';
import { createMovingShoot, startTwoSeeds, type SeedName, type TwoSeeds } from '../../support/moves.js';
import { withWorkers } from '../../support/shoots.js';

let stage: TwoSeeds;
afterEach(() => stage?.world.stop());

const valueOf = (payload) => payload && defaultPayloadConverter.fromPayload(payload);

/** Follows the workflow's runs as they happen, and yields each step whose activity has done its work. */
async function* finishedSteps(client: Client, workflowId: string, signal: AbortSignal) {
  const { namespace } = client.options;
  const described = () => client.workflow.getHandle(workflowId).describe();
  let runId = (await described().catch(() => undefined))?.runId;
  yield undefined;
  for (;;) {
    runId = await eventually(
      async () => {
        const run = await described();
        if (!signal.aborted) expect(run.runId).not.toBe(runId);
        return run.runId;
      },
      { timeoutMs: 900_000, intervalMs: 50 },
    );
    const steps = new Map<string, string>();
    const finished: string[] = [];
    let nextPageToken;
    do {
      if (signal.aborted) return;
      const request = { namespace, execution: { workflowId, runId }, waitNewEvent: true, nextPageToken };
      const page = await client.workflowService.getWorkflowExecutionHistory(request);
      for (const event of page.history?.events ?? []) {
        const activity = event.activityTaskScheduledEventAttributes?.activityType.name;
        if (activity && !['planOperation', 'reportProgress'].includes(activity))
          steps.set(String(event.eventId), valueOf(event.userMetadata.summary));
        const completed = event.activityTaskCompletedEventAttributes;
        const step = steps.get(String(completed?.scheduledEventId));
        if (step && valueOf(completed.result?.payloads?.[0])?.done !== false) finished.push(step);
        // By then the next step has begun. A kill during the workflow task would cost its timeout of 30 s.
        if (event.workflowTaskCompletedEventAttributes && finished.length > 0)
          yield {
            steps: finished.splice(0),
            at: Number(event.eventTime.seconds) * 1000 + event.eventTime.nanos / 1e6,
          };
      }
      nextPageToken = page.nextPageToken;
    } while (nextPageToken.length > 0);
  }
}

/** Fails what the dead worker had begun, as a missed heartbeat would 15 s later. */
async function giveUpActivities(client: Client, workflowId: string) {
  const { raw } = await client.workflow.getHandle(workflowId).describe();
  for (const { activityId, lastStartedTime } of raw.pendingActivities ?? [])
    if (lastStartedTime)
      await client.activity
        .fail({ workflowId, activityId }, new Error('the worker was killed'))
        .catch(() => {});
}

const { namespace, secrets, etcd, apiServer, extensions, unusedSecrets } = reconcileNames;

test.each([
  [
    'source',
    'local',
    withWorkers,
    [...Object.values(migrateNames).filter((name) => !/^Waiting|Kyma/.test(name))],
  ],
  ['destination', 'second', {}, [namespace, secrets, etcd, apiServer, extensions, unusedSecrets]],
] as [string, SeedName, object, string[]][])(
  'no write is lost, and one etcd runs at a time, when the %s is killed after each step',
  async (_, seed, spec, expected) => {
    stage = await startTwoSeeds();
    const shoot = await createMovingShoot(stage, 'victim', { ...spec, extensions: [{ type: 'audit' }] });
    const { connection } = stage.world.temporal.client;
    const client = new Client({ connection, namespace: seed === 'local' ? 'default' : seed });
    const over = new AbortController();
    const finishing = finishedSteps(client, shoot.workflowId, over.signal);
    await finishing.next();

    const survived = new Set<string>();
    let [kills, startedAt] = [0, 0];
    const killing = (async () => {
      for await (const { steps, at } of finishing) {
        const fresh = steps.filter((step) => !survived.has(step));
        fresh.forEach((step) => survived.add(step));
        // A parallel step may have finished just before the last kill.
        if (fresh.length === 0 || at < startedAt) continue;
        await stage.pawls[seed].stop('SIGKILL');
        console.log(`kill ${++kills}, after: ${fresh.join(', ')}`);
        startedAt = Date.now();
        await giveUpActivities(client, shoot.workflowId);
        stage.pawls[seed] = await stage.startPawl(seed);
      }
    })();
    await shoot.moveTo('second');
    await Promise.race([killing, shoot.restsIn('second')]);
    over.abort();
    await killing;

    await shoot.expectIntact('second');
    expect([...survived]).toEqual(expect.arrayContaining([...expected, 'Finishing the operation']));
    expect(kills).toBeGreaterThan(expected.length);
    console.log(`${kills} kills, ${survived.size} steps, ${shoot.acknowledged.length} acknowledged writes`);
  },
  1_200_000,
);
