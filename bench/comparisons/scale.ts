// The same work on fleets of simulated runtimes of different sizes, each on fresh servers.
import { flagsOf } from '../../src/sandbox/servers/server.js';
import { copyCluster } from '../copies.js';
import { fiveModules, fleetOf, publish } from '../fleet.js';
import { check, type Options, ratio, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { gainOf, peakMiBOf, secondsFor } from '../usage.js';
import { timePlan } from './plan.js';

async function measure(stage: Stage, options: Options, samples: Samples): Promise<void> {
  const size = stage.simulated.length;
  const modules = fiveModules.slice(0, options.modules);
  const [next] = await publish(stage, modules, modules.length > 0 ? 1 : 0);
  const flags = options.copy ? { 'enable-kcp-watcher': false } : {};
  // With --copy, the last few are installed into a fleet of copies of the one before them.
  const newcomers = stage.simulated.slice(options.copy ? -Math.min(options.slice, size - 2) : 0);
  if (options.copy) {
    const copies = stage.simulated.slice(0, -newcomers.length);
    const original = copies.pop()!;
    await stage.startPawl(flags);
    await (await fleetOf(stage, [original])).install(modules);
    await stage.settled();
    await stage.stopManager();
    console.error(
      `${size}: copied in ${await secondsFor(() => copyCluster(stage, flags, original, copies))} s`,
    );
  }
  const fleet = await fleetOf(stage, newcomers);
  await stage.startPawl(flags);
  let peakMiB = 0;

  /** Prints a line for each tenth, with the time of that tenth alone. */
  function progressOf(name: string, total: number) {
    const step = Math.ceil(total / 10);
    let last = performance.now();
    return (done: number) => {
      if (done % step !== 0) return;
      const msEach = (performance.now() - last) / step;
      last = performance.now();
      const memory = `${stage.peakMiB().toFixed()} MiB in Pawl, ${peakMiBOf(process.pid).toFixed()} in the stand-ins`;
      console.error(`${size}: ${name}, ${done} of ${total}: ${msEach.toFixed()} ms a cluster, ${memory}`);
    };
  }

  async function phase(name: string, clusters: number, work: () => Promise<unknown>): Promise<void> {
    const prefix = `${size}: ${name}`;
    const add = (what: string, unit: string, total: number) =>
      samples.add(prefix + what, `${unit} a cluster`, total / clusters);
    const [counted, since, before] = [await stage.counts(), new Date(), stage.cpu()];
    add('', 'ms', 1000 * (await secondsFor(work)));
    for (const [part, used] of Object.entries(gainOf(before, stage.cpu())))
      add(`, ${part}`, 'ms of CPU', 1000 * used);
    for (const [what, count] of Object.entries(gainOf(counted, await stage.counts())))
      add(`, ${what}`, what, count);
    add(', history', 'events', (await stage.historySince(since)).events);
    peakMiB = Math.max(peakMiB, stage.peakMiB());
    const checks = [
      check('scheduled sweeps meanwhile', await stage.sweepsSince(since)),
      check('MiB so far, starter and worker', peakMiB),
    ];
    options.report({ title: `${prefix} of ${clusters}`, figures: samples.all(prefix), checks });
  }

  const install = async () => {
    const progress = progressOf('install', newcomers.length);
    await phase('install', newcomers.length, () => fleet.install(modules, { progress }));
    await stage.settled();
  };
  const sweep = async () => {
    const { signalled } = await stage.sweep();
    if (signalled > 0) throw new Error(`the sweep found work on ${signalled} idle clusters`);
  };
  // A short phase would meet a whole scheduled sweep or none, by chance, so --copy times each alone.
  if (options.copy) await stage.pauseSchedules();
  await install();
  await (options.copy ? (work: () => Promise<void>) => work() : stage.withoutSchedule.bind(stage))(
    async () => {
      await phase('sweep', size, sweep);
      if (options.plan && size === options.sizes.at(-1))
        options.report(await timePlan(stage, flagsOf(flags)));
      if (!options.restart) return;
      const writeCount = () => stage.simulated.reduce((sum, runtime) => sum + runtime.writeCount, 0);
      const written = writeCount();
      await stage.stopManager('SIGKILL');
      await phase('restart and sweep', size, () => stage.startPawl(flags).then(sweep));
      await stage.settled();
      samples.add(`${size}: writes after a restart`, 'writes', writeCount() - written);
    },
  );

  // A change to the catalog runs every Kyma, so the release goes to all, and the rest is not waited for.
  const count = Math.min(options.slice, ...options.sizes);
  if (next) {
    await phase('upgrade', count, () =>
      fleet.upgrade(modules[0]!, next, {
        among: stage.simulated,
        count,
        progress: progressOf('upgrade', count),
      }),
    );
  }
  samples.add(`${size}: peak`, 'MiB', peakMiB);
}

export async function scale(options: Options): Promise<void> {
  const { sizes, restart, modules } = options;
  const phases = ['install', 'sweep', restart && 'restart and sweep', modules > 0 && 'upgrade'].filter(
    Boolean,
  );
  const samples = new Samples();
  for (const [index, size] of sizes.entries()) {
    await onStage(options, { simulated: size }, async (stage) => {
      await measure(stage, options, samples);
      const compared = index === 0 ? [] : phases;
      const checks = [
        ...compared.map((what) =>
          ratio(samples.of(`${size}: ${what}`), samples.of(`${sizes[0]}: ${what}`), 1.15),
        ),
        check('MiB, starter and worker', samples.of(`${size}: peak`).median, 1536),
        ...samples.all(`${size}: writes`).map(({ name, median }) => check(name, median, 0)),
      ];
      options.report({
        title: `${size} simulated runtimes with ${modules} of 5 modules`,
        figures: [],
        checks,
      });
    });
  }
}
