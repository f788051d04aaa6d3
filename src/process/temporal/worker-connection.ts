// Workers have a connection of their own, in the SDK's native core. This moves them to renewed credentials.
import { NativeConnection, type Worker } from '@temporalio/worker';
import { messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted, within } from '../../lib/timing.js';
import type { Host } from '../host.js';
import { retire, retiredForMs, type Temporal } from '../../engine/temporal/connection.js';

export interface WorkerConnection {
  connection: NativeConnection;
  options: ReturnType<Temporal['connectionOptions']>;
}

const lookEveryMs = 2000;
const answerMs = 5000;
/** Together they outlast a poll. */
const looksToDrain = 45;

export async function connectWorkers(temporal: Temporal): Promise<WorkerConnection> {
  const options = temporal.connectionOptions();
  return { options, connection: await NativeConnection.connect(options) };
}

const succeeds = (call: Promise<unknown>): Promise<boolean> =>
  within(
    answerMs,
    call.then(() => true),
    () => false,
  ).catch(() => false);

/** A poll is retried for ever on the connection where it began, even if Temporal no longer accepts its certificate. */
async function strandsPolls(old: NativeConnection, temporal: Temporal, until: AbortSignal): Promise<boolean> {
  const answers = (): Promise<boolean> =>
    succeeds(old.workflowService.describeNamespace({ namespace: temporal.namespace }));
  for (let good = 0; good < looksToDrain && !until.aborted; await sleepUnlessAborted(lookEveryMs, until)) {
    good = (await answers()) ? good + 1 : 0;
    if (good === 0 && (await succeeds(temporal.check(answerMs))) && !(await answers())) return true;
  }
  return false;
}

/**
 * Moves running workers to each renewal, and their activities carry on. Resolves with the connection that they
 * have last: when `until` aborts, or when polls are stranded and only new workers can go on.
 */
export async function followRenewals(
  { temporal, log }: Host,
  workers: Worker[],
  first: WorkerConnection,
  until: AbortSignal,
): Promise<NativeConnection> {
  const stranded = new AbortController();
  const ended = AbortSignal.any([until, stranded.signal]);
  let current = first;
  let logged: string | undefined;

  async function move(): Promise<void> {
    const [old, next] = [current.connection, await connectWorkers(temporal)];
    if (ended.aborted) return next.connection.close();
    for (const worker of workers) worker.connection = next.connection;
    current = next;
    retire(old, retiredForMs);
    // Polls and activities that are under way stay on the old connection.
    if (next.options.apiKey) await old.setApiKey(next.options.apiKey);
    log.info({}, 'polling with the renewed credentials');
    void strandsPolls(old, temporal, ended).then((isStranded) => isStranded && stranded.abort());
  }

  while (!ended.aborted) {
    if (temporal.connectionOptions() !== current.options) {
      await move().catch((failure: unknown) => {
        const error = messageOf(failure);
        if (error !== logged) log.warn({ error }, 'cannot poll with the renewed credentials yet');
        logged = error;
      });
    }
    await sleepUnlessAborted(lookEveryMs, ended);
  }
  if (!until.aborted) log.warn({}, 'Temporal no longer accepts the old credentials; polling afresh');
  return current.connection;
}
