import { rmSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { writeJsonAtomically } from '../host/folder.js';
import { startPawl, type PawlOptions, type PawlProcess } from '../pawl-process.js';
import { startSandbox } from '../sandbox.js';
import { startDashboard } from '../servers/dashboard.js';
import { second, startSecondSeed } from '../shoots/second-seed.js';
import { standIns } from '../stand-ins.js';
import type { Sandbox } from '../types.js';
import { demoFleet, narrateKymas } from './fleet.js';
import { welcome, writeTools } from './welcome.js';
import { aborted } from '../../lib/timing.js';

export interface DemoOptions {
  dir: string;
  runtimes: number;
  simulated: number;
  freePorts?: boolean;
  secondSeed?: boolean;
  runArgs: string[];
  /** Stops it, at any stage. */
  signal: AbortSignal;
  say(text: string): void;
}

interface Kept {
  title: string;
  options: PawlOptions;
  first: PawlProcess;
}

const restartDelayMs = 1000;

const addressesOf = ({ temporal, registry, controlPlane, runtimes }: Sandbox): object => ({
  temporalAddress: temporal?.address,
  temporalUi: temporal?.ui,
  registry: registry.url,
  controlPlane: controlPlane.kubeconfigPath,
  runtimes: Object.fromEntries(runtimes.map(({ name, kubeconfigPath }) => [name, kubeconfigPath])),
});

async function startReadyPawl(sandbox: Sandbox, options: PawlOptions): Promise<PawlProcess> {
  const pawl = await startPawl(sandbox, options);
  await pawl.ready;
  return pawl;
}

/** Restarts Pawl as a Deployment would, so that one can kill it and watch its runs carry on. */
async function keepRunning(
  sandbox: Sandbox,
  { title, first, options }: Kept,
  say: DemoOptions['say'],
): Promise<never> {
  for (let pawl = first; ; pawl = await startReadyPawl(sandbox, options)) {
    say(`${title} is running as process ${pawl.pid}`);
    const { code, signal } = await pawl.exited;
    sandbox.signal.throwIfAborted();
    say(`${title} ended with ${signal ?? `code ${code}`}: starting it again`);
    await sleep(restartDelayMs, undefined, { signal: sandbox.signal });
  }
}

async function startPawls(sandbox: Sandbox, { runArgs, secondSeed }: DemoOptions): Promise<Kept[]> {
  const start = async (title: string, options: PawlOptions): Promise<Kept> => ({
    title,
    options,
    first: await startReadyPawl(sandbox, options),
  });
  const further = secondSeed ? [(await startSecondSeed(sandbox)).pawl] : [];
  return Promise.all([
    start('Pawl', { args: runArgs }),
    ...further.map((options) => start(`The Pawl of Seed ${second}`, options)),
  ]);
}

/** The sandbox with Pawl and the demo fleet. Resolves once it was told to stop, and has. */
export async function runDemo(options: DemoOptions): Promise<void> {
  const { dir, say } = options;
  const addressFile = resolve(dir, 'sandbox.json');
  const withdrawAddresses = (): void => rmSync(addressFile, { force: true });
  const crash = new AbortController();
  const signal = AbortSignal.any([options.signal, crash.signal]);

  let sandbox: Sandbox | undefined;
  try {
    options.signal.throwIfAborted();
    say(`Starting the sandbox in ${resolve(dir)}`);
    sandbox = await startSandbox({
      ...{ dir, signal, runtimes: options.runtimes, simulated: options.simulated },
      controllers: 'at-once',
      temporal: options.freePorts ? 'free-ports' : 'standard-ports',
      standIns: [...standIns, demoFleet],
      opened: withdrawAddresses,
      progress: (message) => say(`  ${message}`),
      // To lose a runtime is something that Pawl is built for, and worth watching.
      crashed: (name, error) =>
        name.startsWith('runtime-')
          ? say(`${name} has stopped. Restart the sandbox to bring it back.`)
          : crash.abort(error),
    });
    say('  Starting Pawl');
    const [pawls, dashboard] = await Promise.all([
      startPawls(sandbox, options),
      startDashboard(sandbox, { freePort: !!options.freePorts }),
    ]);
    await writeTools(sandbox, options.runArgs);
    signal.throwIfAborted();

    say(welcome(sandbox, dashboard.url));
    writeJsonAtomically(addressFile, addressesOf(sandbox));
    narrateKymas(sandbox, say);
    const running = sandbox;
    await Promise.race([aborted(signal), ...pawls.map((pawl) => keepRunning(running, pawl, say))]);
    signal.throwIfAborted();
  } catch (error) {
    if (!options.signal.aborted) throw crash.signal.aborted ? crash.signal.reason : error;
  } finally {
    if (sandbox) {
      withdrawAddresses();
      say('Stopping the sandbox');
      await sandbox.stop();
    }
  }
}
