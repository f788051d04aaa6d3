// One fleet of simulated runtimes under one shard, and then under four, each with a starter and a worker.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { shardQueueOf } from '../../src/engine/shards.js';
import { envOf, isolatedEnv, pawlBin } from '../../src/sandbox/pawl-process.js';
import { fiveModules, fleetOf, publish, quarterLabel } from '../fleet.js';
import { type Options, ratio, Samples } from '../report.js';
import { onStage } from '../stage.js';
import { secondsFor } from '../usage.js';

const four = ['0', '1', '2', '3'].map((quarter) => ({ quarter, name: `shard${quarter}` }));

export const shards = (options: Options): Promise<void> =>
  onStage(options, { simulated: options.slice }, async (stage) => {
    const modules = fiveModules.slice(0, Math.max(1, options.modules));
    const versions = await publish(stage, modules, 2);
    const fleet = await fleetOf(stage, stage.simulated);
    const samples = new Samples();

    async function phase(name: string, work: () => Promise<unknown>): Promise<void> {
      const before = stage.cpu().all!;
      samples.add(name, 'ms a cluster', (1000 * (await secondsFor(work))) / options.slice);
      samples.add(`${name}, CPU`, 'ms a cluster', (1000 * (stage.cpu().all! - before)) / options.slice);
      await stage.settled();
    }

    async function measure(names: string[], version: string): Promise<void> {
      const label = `${names.length} shards`;
      const sweep = () => Promise.all(names.map((name) => stage.sweep(shardQueueOf('pawl', name))));
      await sweep();
      await phase(`${label}: sweep`, sweep);
      await phase(`${label}: upgrade`, () => fleet.upgrade(modules[0]!, version));
      samples.add(`${label}: memory`, 'MiB a shard', stage.peakMiB() / names.length);
    }

    await stage.startPawl();
    await fleet.install(modules);
    await measure([''], versions[0]!);

    const names = four.map(({ name }) => name);
    await stage.startPawl({}, {}, names);
    const env = { ...isolatedEnv(), ...envOf(stage) };
    await phase('the move', async () => {
      for (const { quarter, name } of four) {
        const args = ['migrate', '--yes', '--settle=100ms', '--to', name, '-l', `${quarterLabel}=${quarter}`];
        await promisify(execFile)(process.execPath, [pawlBin, ...args], { env });
      }
      await fleet.until();
    });
    await measure(names, versions[1]!);

    const compared = ['sweep', 'sweep, CPU', 'upgrade', 'upgrade, CPU', 'memory'];
    options.report({
      title: `Four shards against one, on ${options.slice} simulated runtimes`,
      figures: samples.all(),
      checks: compared.map((what) => ratio(samples.of(`4 shards: ${what}`), samples.of(`1 shards: ${what}`))),
    });
  });
