// What each further idle cluster costs in a period: the CPU with all of them, less that with all but one skipped.
// The same servers run throughout, so what they use at rest cancels out, as does a manager's fixed cost.
import { setTimeout as sleep } from 'node:timers/promises';
import { kymaKinds, labels } from '../../src/operations/kyma/rules/names.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import { whyNoLifecycleManager } from '../../test/e2e/peers/lifecycle-manager-process.js';
import { fiveModules, fleetOf } from '../fleet.js';
import { operatorModule } from '../operator-module.js';
import { check, type Options, ratio, Samples, skipped } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { gainOf } from '../usage.js';

/** Lifecycle Manager needs the label on Manifests too. */
async function skipFurther({ controlPlane: { client }, runtimes }: Stage, skip: boolean): Promise<void> {
  for (const kind of [kymaKinds.Kyma, kymaKinds.Manifest]) {
    for (const object of await client.list(kind)) {
      const kyma = object.metadata.labels?.[labels.kymaName] ?? object.metadata.name;
      if (kyma === runtimes[0]!.name) continue;
      await client.patch(
        object,
        { metadata: { labels: { [labels.skip]: skip ? 'true' : null } } },
        asSandbox,
      );
    }
  }
}

async function compare(stage: Stage, { quick, periods, report }: Options): Promise<void> {
  const { controlPlane, runtimes, registry } = stage;
  // Longer than Pawl keeps an idle connection, so that each sweep pays for its handshakes.
  const periodSeconds = quick ? 4 : 12;
  const period = `${periodSeconds}s`;
  const flags = { 'kyma-requeue-success-interval': period, 'manifest-requeue-success-interval': period };
  const modules = quick ? fiveModules.slice(0, 1) : fiveModules;
  for (const name of modules)
    await addModule(controlPlane.client, registry.url, { name, objects: operatorModule(name, '1.0.0') });
  const fleet = await fleetOf(stage, runtimes);
  const samples = new Samples();
  const title = `Each further idle cluster of ${runtimes.length}, with ${modules.length} modules and a period of ${period}`;
  let workflows = 0;

  async function cpuOver(count: number) {
    await sleep(1000 * periodSeconds);
    const [before, since] = [stage.cpu(), new Date()];
    await sleep(1000 * periodSeconds * count);
    const used = gainOf(before, stage.cpu());
    if (stage.runsPawl()) workflows += (await stage.historySince(since)).runs;
    return used;
  }

  async function measure(who: string, count: number): Promise<void> {
    const withAll = await cpuOver(count);
    await skipFurther(stage, true);
    const withOne = await cpuOver(count);
    const add = (what: string, seconds: number) =>
      samples.add(`${who}, ${what}`, 'ms of CPU a period', (1000 * seconds) / count);
    for (const [part, seconds] of Object.entries(gainOf(withOne, withAll)))
      add(part, seconds / (runtimes.length - 1));
    add('the rest, with one cluster', withOne.all!);
  }

  await stage.withoutTemporal(async () => {
    await stage.startLifecycleManager(5, flags);
    await fleet.install(modules);
    // Its cost stands out from the noise sooner.
    await measure('Lifecycle Manager', Math.ceil(periods / 3));
    report({ title, figures: samples.all(), checks: [] });
  });

  await skipFurther(stage, false);
  await stage.startPawl(flags);
  await fleet.until();
  for (let warmUp = 0; warmUp < 2 * periods; warmUp++) await stage.sweep();
  await stage.settled();
  await measure('Pawl', periods);
  const checks = [
    ratio(samples.of('Pawl, all'), samples.of('Lifecycle Manager, all'), 0.1),
    check('Kyma workflows', workflows, 0),
  ];
  report({ title, figures: samples.all('Pawl'), checks });
}

export async function idle(options: Options): Promise<void> {
  if (whyNoLifecycleManager) return options.report(skipped('The idle fleet', whyNoLifecycleManager));
  const layout = { runtimes: options.quick ? 2 : 6, lifecycleManager: true };
  await onStage(options, layout, (stage) => compare(stage, options));
}
