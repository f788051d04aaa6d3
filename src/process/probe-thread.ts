// Answers probes in time, with the main thread's verdict or else with its last one.
import { once } from 'node:events';
import { parentPort, workerData } from 'node:worker_threads';
import { within } from '../lib/timing.js';
import { type Answer, serveRoutes } from './http.js';
import type { ProbeSettings } from './probes.js';

const patienceMs = 500;

const main = parentPort!;
const { bindAddress, hungAfterMs } = workerData as ProbeSettings;
let problem: string | undefined = 'starting';
let question: { since: number; answered: Promise<void> } | undefined;

function ask(): Promise<void> {
  if (question) return question.answered;
  const answered = once(main, 'message').then(([verdict]) => {
    problem = verdict as string | undefined;
    question = undefined;
  });
  question = { since: performance.now(), answered };
  main.postMessage('ready?');
  return answered;
}

const hang = (): string | undefined =>
  question && performance.now() - question.since > hungAfterMs ? 'the main thread hangs' : undefined;

const answer = (cause: string | undefined): Answer => (cause ? { status: 503, body: cause } : { body: 'ok' });

await serveRoutes('health-probe-bind-address', bindAddress, {
  '/healthz': () => {
    void ask();
    return answer(hang());
  },
  '/readyz': async () => {
    await within(patienceMs, ask(), () => {});
    return answer(hang() ?? problem);
  },
});
main.postMessage('listening');
