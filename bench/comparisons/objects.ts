// A module of many ConfigMaps against one of a tenth as many, each on fresh servers with a fresh Pawl.
import { setTimeout as sleep } from 'node:timers/promises';
import { runtimeNamespace } from '../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import { fleetOf } from '../fleet.js';
import { type Options, ratio, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

const name = 'large';
/** At the default of 50 requests a second, only that limit would be measured. */
const flags = { 'k8s-skr-client-qps': 10_000, 'k8s-skr-client-burst': 10_000 };

/** Each holds a kilobyte, and changes with the version. */
const objectsOf = (count: number, version: string) =>
  Array.from({ length: count }, (_, index) => ({
    ...idOf(kinds.ConfigMap, `${name}-${index}`, runtimeNamespace),
    data: { version, text: `${index} `.repeat(1024).slice(0, 1024) },
  }));

async function measure(stage: Stage, count: number, runs: number, samples: Samples): Promise<void> {
  const { client } = stage.controlPlane;
  const versions = Array.from({ length: 1 + runs }, (_, index) => `1.${index}.0`);
  for (const version of versions) {
    const channel = version === versions[0] ? 'regular' : [];
    await addModule(client, stage.registry.url, {
      name,
      version,
      channel,
      objects: objectsOf(count, version),
    });
  }
  const fleet = await fleetOf(stage, stage.runtimes);
  await stage.startPawl(flags);
  const atStart = stage.peakMiB();

  samples.add(`${count}: install`, 's', await secondsFor(() => fleet.install([name])));
  for (const version of versions.slice(1)) {
    // After more than two seconds the starter does not take the next edit for part of a burst.
    await sleep(2500);
    samples.add(`${count}: upgrade`, 's', await secondsFor(() => fleet.upgrade(name, version)));
  }
  samples.add(`${count}: peak memory`, 'MiB', stage.peakMiB());
  samples.add(`${count}: its growth since the start`, 'MiB', stage.peakMiB() - atStart);
}

export async function objects(options: Options): Promise<void> {
  const [few, many] = options.quick ? [5, 50] : [200, 2000];
  const samples = new Samples();
  for (const count of [few, many]) {
    await onStage(options, { runtimes: 1 }, (stage) => measure(stage, count, options.runs, samples));
    const compared = count === few ? [] : ['install', 'upgrade', 'peak memory', 'its growth since the start'];
    options.report({
      title: `A module of ${count} objects on one API server`,
      figures: samples.all(`${count}: `),
      checks: compared.map((what) =>
        ratio(samples.of(`${many}: ${what}`), samples.of(`${few}: ${what}`), 12),
      ),
    });
  }
}
