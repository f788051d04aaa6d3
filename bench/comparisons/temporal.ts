// What Temporal's production server costs with its default settings, and with those of the compose file.
import { existsSync } from 'node:fs';
import { nodePrograms } from '../../test/support/node/programs.js';
import { binary, whyNoPeers } from '../../test/e2e/peers/peers.js';
import { composeSettings, startProductionTemporal } from '../../test/e2e/peers/temporal.js';
import { fleetOf, publish } from '../fleet.js';
import { type Options, ratio, Samples, skipped } from '../report.js';
import { onStage } from '../stage.js';
import { secondsFor } from '../usage.js';

export async function temporal(options: Options): Promise<void> {
  const { quick, runs, report } = options;
  const whyNot =
    whyNoPeers ?? (existsSync(binary('temporal-server')) ? undefined : 'it is not among the peers');
  if (whyNot) return report(skipped("Temporal's production server", whyNot));
  const samples = new Samples();
  const fleets = { one: 1, many: quick ? 5 : 100 };

  for (const [name, settings] of Object.entries({ defaults: '{}', compose: await composeSettings() })) {
    const server = await startProductionTemporal(await nodePrograms(), settings);
    await onStage(options, { simulated: fleets.many }, async (stage) => {
      const env = { TEMPORAL_ADDRESS: server.address, TEMPORAL_NAMESPACE: await server.addNamespace() };
      await stage.startPawl({}, env);
      for (const [size, count] of Object.entries(fleets)) {
        const module = size;
        const versions = await publish(stage, [module], runs);
        const fleet = await fleetOf(stage, stage.simulated.slice(count > 1 ? 1 : 0, count));
        await fleet.install([module]);
        for (const version of versions)
          samples.add(`${size}, ${name}`, 's', await secondsFor(() => fleet.upgrade(module, version)));
      }
    }).finally(server.stop);
  }
  const checks = Object.keys(fleets).map((size) =>
    ratio(samples.of(`${size}, defaults`), samples.of(`${size}, compose`)),
  );
  report({
    title: `Upgrade one simulated runtime, and ${fleets.many - 1}, on Temporal with PostgreSQL`,
    figures: samples.all(),
    checks,
  });
}
