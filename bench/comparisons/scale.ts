// The same work on a fleet of simulated runtimes and on one ten times its size, each on fresh servers.
import { fiveModules, fleetOf, publish } from '../fleet.js';
import { check, type Options, ratio, render, type Result, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

async function measure(stage: Stage, samples: Samples): Promise<{ peakMiB: number; restartWrites: number }> {
  const size = stage.simulated.length;
  const [next] = await publish(stage, fiveModules, 1);
  const fleet = await fleetOf(stage, stage.simulated);
  await stage.startPawl();

  async function phase(name: string, work: () => Promise<unknown>): Promise<void> {
    const [counted, since, before] = [await stage.counts(), new Date(), stage.cpu()];
    const add = (what: string, unit: string, total: number) =>
      samples.add(`${size}: ${what}`, `${unit} a cluster`, total / size);
    const seconds = await secondsFor(work);
    add(name, 'ms', 1000 * seconds);
    await stage.settled();
    for (const [part, used] of Object.entries(stage.cpu()))
      add(`${name}, ${part}`, 'ms of CPU', 1000 * (used - before[part]!));
    for (const [what, count] of Object.entries(await stage.counts()))
      add(`${name}, ${what}`, what, count - counted[what]!);
    add(`${name}, history`, 'events', (await stage.historySince(since)).events);
    // The large fleet takes over an hour, so a later failure must not lose this.
    const figures = samples.all().filter((figure) => figure.name.startsWith(`${size}: ${name}`));
    console.error(render({ title: 'So far', figures, checks: [check('MiB', stage.pawlPeakMiB())] }));
  }

  await phase('install', () => fleet.install(fiveModules));
  for (let run = 0; run < 3; run++) await stage.withoutSchedule(() => phase('sweep', stage.sweep));
  await phase('upgrade', () => fleet.upgrade(fiveModules[0]!, next!));

  const writeCount = () => stage.simulated.reduce((sum, runtime) => sum + runtime.writeCount, 0);
  const [written, peakMiB] = [writeCount(), stage.pawlPeakMiB()];
  await stage.killPawl();
  const seconds = await secondsFor(() => stage.startPawl().then(stage.sweep));
  await stage.settled();
  samples.add(`${size}: restart and sweep`, 'ms a cluster', (1000 * seconds) / size);
  return { peakMiB: Math.max(peakMiB, stage.pawlPeakMiB()), restartWrites: writeCount() - written };
}

export async function scale({ quick }: Options): Promise<Result[]> {
  const [small, large] = quick ? [10, 100] : [250, 2500];
  const samples = new Samples();
  const inSmall = await onStage({ simulated: small }, (stage) => measure(stage, samples));
  const inLarge = await onStage({ simulated: large }, (stage) => measure(stage, samples));
  const compared = [
    'install',
    'install, history',
    'sweep',
    'upgrade',
    'upgrade, history',
    'restart and sweep',
  ];
  const checks = [
    ...compared.map((what) => ratio(samples.of(`${large}: ${what}`), samples.of(`${small}: ${what}`), 1.3)),
    check(`${small}: MiB, starter and worker`, inSmall.peakMiB),
    check(`${large}: MiB, starter and worker`, inLarge.peakMiB, 1536),
    check('writes to runtimes after a restart', inSmall.restartWrites + inLarge.restartWrites, 0),
  ];
  return [
    { title: `${small} and ${large} simulated runtimes with 5 modules`, figures: samples.all(), checks },
  ];
}
