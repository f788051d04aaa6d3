import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { loopback, Ports } from '../../../src/sandbox/host/ports.js';
import { buildIfStale } from '../../support/build.js';
import { eventually } from '../../support/eventually.js';

const ports = new Ports();
afterAll(() => ports.release());

/** A ready process whose main thread stands still from one line of input to the next. */
async function start(hungAfterMs) {
  buildIfStale();
  const address = `${loopback}:${await ports.any()}`;
  const script = `
    const { readSync, writeSync } = require('node:fs');
    import(${JSON.stringify(new URL('../../../dist/process/probes.js', import.meta.url))})
      .then(({ serveProbes }) => serveProbes('${address}', async () => undefined, ${hungAfterMs}));
    process.on('SIGUSR2', () => writeSync(1, 'busy') && readSync(0, Buffer.alloc(1)));`;
  const child = spawn(process.execPath, ['-e', script], { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const statuses = () =>
    Promise.all(['healthz', 'readyz'].map(async (path) => (await fetch(`http://${address}/${path}`)).status));
  const answers = (wanted) => eventually(async () => expect(await statuses()).toEqual(wanted));
  await answers([200, 200]);
  child.kill('SIGUSR2');
  await once(child.stdout, 'data');
  return { statuses, answers, resume: () => child.stdin.write('\n') };
}

test('probes are answered while the main thread is busy', async () => {
  const { statuses } = await start(3_600_000);
  expect(await statuses()).toEqual([200, 200]);
});

test('a main thread that hangs fails both probes until it goes on', async () => {
  const { answers, resume } = await start(1000);
  await answers([503, 503]);
  resume();
  await answers([200, 200]);
});
