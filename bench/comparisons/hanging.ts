// What runtimes that hang cost the healthy ones, in an upgrade of the whole fleet.
import { fiveModules, fleetOf, publish } from '../fleet.js';
import { type Options, ratio, Samples } from '../report.js';
import { onStage } from '../stage.js';
import { secondsFor } from '../usage.js';

const upgraded = fiveModules[0]!;

export const hanging = (options: Options): Promise<void> =>
  onStage(options, { simulated: options.quick ? 5 : 250 }, async (stage) => {
    const versions = await publish(stage, fiveModules, 2 * options.runs);
    await stage.startPawl();
    const fleet = await fleetOf(stage, stage.simulated);
    await fleet.install(fiveModules);
    await stage.settled();

    const sick = stage.simulated.filter((_, index) => index % 5 === 0);
    const healthy = stage.simulated.filter((runtime) => !sick.includes(runtime));
    const samples = new Samples();
    for (const [run, version] of versions.entries()) {
      const hung = run % 2 ? sick : [];
      hung.forEach((runtime) => runtime.pause());
      const seconds = await secondsFor(() => fleet.upgrade(upgraded, version, { among: healthy }));
      samples.add(hung.length > 0 ? 'a fifth hanging' : 'none hanging', 's', seconds);
      hung.forEach((runtime) => runtime.resume());
      await fleet.until((installed) => installed[upgraded] === version);
      await stage.settled();
    }
    const title = `Upgrade the healthy four fifths of ${stage.simulated.length} simulated runtimes`;
    const checks = [ratio(samples.of('a fifth hanging'), samples.of('none hanging'), 1.25)];
    options.report({ title, figures: samples.all(), checks });
  });
