// What Temporal's production server costs with its default settings, and with those of the compose file.
import { nodePrograms } from '../../test/support/node/programs.js';
import { whyNoPeers } from '../../test/e2e/peers/peers.js';
import { composeSettings, startProductionTemporal } from '../../test/e2e/peers/temporal.js';
import { fleetOf, publish } from '../fleet.js';
import { type Options, ratio, type Result, Samples } from '../report.js';
import { onStage } from '../stage.js';
import { secondsFor } from '../usage.js';

export async function temporal({ quick, runs }: Options): Promise<Result[]> {
  if (whyNoPeers)
    return [{ title: `Temporal's settings were not compared: ${whyNoPeers}`, figures: [], checks: [] }];
  const samples = new Samples();
  const fleets = { one: 1, many: quick ? 30 : 100 };

  for (const [name, settings] of Object.entries({ defaults: '{}', compose: await composeSettings() })) {
    const server = await startProductionTemporal(await nodePrograms(), settings);
    await onStage({ simulated: fleets.many }, async (stage) => {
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
  return [
    {
      title: `Upgrade one simulated runtime, and ${fleets.many - 1}, on Temporal with PostgreSQL`,
      figures: samples.all(),
      checks,
    },
  ];
}
