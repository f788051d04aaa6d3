// A module's upgrade on real API servers. kubectl, Lifecycle Manager and Pawl take the same objects over in turn.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { recordOf } from '../../src/operations/kyma/rules/inventory.js';
import { annotations, kymaKinds, managers, runtimeNamespace } from '../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import type { KubeObject } from '../../src/lib/kube/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { addModule, releaseModule } from '../../src/sandbox/modules/catalog.js';
import { mapLimited } from '../../src/lib/concurrency.js';
import { whyNoLifecycleManager } from '../../test/e2e/peers/lifecycle-manager-process.js';
import { hasUpstream, upstream } from '../../test/support/upstream.js';
import { type Fleet, fleetOf, untilSeen } from '../fleet.js';
import { operatorModule } from '../operator-module.js';
import { type Options, ratio, Samples, skipped } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { kubectlApplying, yamlOf } from '../tools.js';
import { coresUsedOver, gainOf, secondsFor, untilQuiet } from '../usage.js';

interface Module {
  name: string;
  title: string;
  /** The most of kubectl's time that Pawl may take. */
  target: number;
  /** Of the version that the runtimes have. Each upgrade raises it. */
  minor: number;
  yaml(minor: number): string;
}

/** Prepares a module's newest version. Only `apply` is timed, but CPU counts until it is `ready` too. */
type Contender = (module: Module) => Promise<{ apply(): Promise<unknown>; ready?(): Promise<unknown> }>;

const versionOf = (minor: number) => `1.${minor}.0`;
const releaseOf = ({ name, minor, yaml }: Module) => ({ name, version: versionOf(minor), yaml: yaml(minor) });

const operator: Omit<Module, 'minor'> = {
  ...{ name: 'operator', title: 'all 13 objects of a module', target: 1 },
  yaml: (minor) => yamlOf(operatorModule('operator', versionOf(minor))),
};

/** The versions only rise, while the content goes back and forth. The comment makes each layer a new one. */
const telemetry: Omit<Module, 'minor'> = {
  ...{ name: 'telemetry', title: 'telemetry-manager between 1.65.0 and 1.69.0', target: 0.5 },
  yaml(minor) {
    const file = upstream(`kyma/modules/telemetry-manager-${minor % 2 ? '1.69.0' : '1.65.0'}.yaml`);
    return `${readFileSync(file, 'utf8')}\n# ${minor}\n`;
  },
};

/** Under the managers' field manager, so that it leaves no second owner behind. */
const kubectl =
  (stage: Stage, atOnce: number): Contender =>
  async ({ yaml, minor }) => {
    const applyTo = await kubectlApplying(stage, yaml(minor), `--field-manager=${managers.applier}`);
    return { apply: () => mapLimited(stage.runtimes, atOnce, applyTo) };
  };

/** Whichever of Lifecycle Manager and Pawl is running. */
const manager =
  (stage: Stage, fleet: Fleet): Contender =>
  async (module) => {
    const { client } = stage.controlPlane;
    const { name, version, yaml } = releaseOf(module);
    const { digest } = await addModule(client, stage.registry.url, { name, version, yaml, channel: [] });
    if (stage.runsPawl()) {
      // After more than two seconds the starter does not take the next edit for part of a burst.
      await sleep(2500);
      await stage.settled();
    }
    const isApplied = (manifest: KubeObject) =>
      stage.runsPawl()
        ? recordOf(manifest)?.layer === digest && !!recordOf(manifest)?.applied
        : manifest.metadata.annotations?.[annotations.syncedRef] === digest;
    const { seen } = await untilSeen(client, kymaKinds.Manifest, stage.runtimes.length, isApplied);
    return {
      apply: () => Promise.all([releaseModule(client, { name, version }), seen]),
      // Lifecycle Manager's Kyma shows the new version as Ready before the old pods have begun to go.
      ready: () => untilQuiet().then(() => fleet.until((versions) => versions[name] === version)),
    };
  };

async function upgradeOnce(stage: Stage, contender: Contender, module: Module) {
  module.minor += 1;
  const { apply, ready } = await contender(module);
  await untilQuiet();
  const [before, startedAt] = [stage.cpu(), performance.now()];
  const seconds = await secondsFor(apply);
  await ready?.();
  await untilQuiet();
  return { seconds, cpu: gainOf(before, stage.cpu()), cpuWindow: (performance.now() - startedAt) / 1000 };
}

/** Tries each width once, which also warms up, and answers the fastest. */
async function bestWidth(widths: number[], secondsAt: (width: number) => Promise<number>): Promise<number> {
  const seconds: number[] = [];
  for (const width of widths) seconds.push(await secondsAt(width));
  console.error(`${widths.join(', ')} at once took ${seconds.map((each) => each.toFixed(2)).join(', ')} s`);
  return widths[seconds.indexOf(Math.min(...seconds))]!;
}

async function compare(stage: Stage, { quick, runs, report }: Options): Promise<void> {
  const modules = (hasUpstream ? [operator, telemetry] : [operator]).map((each) => ({ ...each, minor: 0 }));
  const [small, widths] = [modules[0]!, quick ? [2] : [2, 5, 10]];
  const samples = new Samples();
  const secondsOf = async (contender: Contender) => (await upgradeOnce(stage, contender, small)).seconds;

  for (const { client } of stage.runtimes)
    await client.apply(idOf(kinds.Namespace, runtimeNamespace), asSandbox);
  const fleet = await fleetOf(stage, stage.runtimes);
  let restingCores = 0;

  async function measure(who: string, how: string, contender: Contender): Promise<void> {
    for (const module of modules) {
      const name = `${module.name}, ${who}`;
      for (let run = 0; run < runs; run++) {
        const { seconds, cpu, cpuWindow } = await upgradeOnce(stage, contender, module);
        samples.add(name, 's', seconds);
        samples.add(`${name}, CPU`, 's', cpu.all! - restingCores * cpuWindow);
        for (const [part, used] of Object.entries(cpu))
          samples.add(`${name}, gross CPU of ${part}`, 's', used);
      }
      const title = `Upgrade ${module.title} on ${stage.runtimes.length} API servers: ${who}, ${how}`;
      report({ title, figures: samples.all(name), checks: who === 'Pawl' ? checksOf(module) : [] });
    }
  }

  function checksOf({ name, target }: Module) {
    const against = (other: string, what: string, atMost: number) =>
      ratio(samples.of(`${name}, Pawl${what}`), samples.of(`${name}, ${other}${what}`), atMost);
    const compared = whyNoLifecycleManager ? [] : ['', ', CPU'];
    return [against('kubectl', '', target), ...compared.map((what) => against('Lifecycle Manager', what, 1))];
  }

  async function install(): Promise<void> {
    for (const module of modules)
      await addModule(stage.controlPlane.client, stage.registry.url, releaseOf(module));
    await fleet.install(modules.map(({ name }) => name));
  }

  await stage.withoutTemporal(async () => {
    for (const module of modules) await (await kubectl(stage, 5)(module)).apply();
    const width = await bestWidth(widths, (each) => secondsOf(kubectl(stage, each)));
    restingCores = await coresUsedOver(quick ? 2 : 10);
    console.error(`The servers at rest use ${restingCores.toFixed(2)} cores`);
    await measure('kubectl', `${width} at once`, kubectl(stage, width));
    if (whyNoLifecycleManager) return;

    const best = await bestWidth(widths, async (each) => {
      await stage.startLifecycleManager(each);
      if (each === widths[0]) await install();
      await untilQuiet();
      return secondsOf(manager(stage, fleet));
    });
    if (best !== widths.at(-1)) await stage.startLifecycleManager(best).then(untilQuiet);
    await measure('Lifecycle Manager', `${best} at once`, manager(stage, fleet));
  });

  await stage.startPawl();
  await (whyNoLifecycleManager ? install() : fleet.until());
  for (let warmUp = 0; warmUp < (quick ? 0 : 2); warmUp++) await secondsOf(manager(stage, fleet));
  await measure('Pawl', 'with Temporal', manager(stage, fleet));
}

export function upgrade(options: Options): Promise<void> {
  if (!hasUpstream) options.report(skipped('telemetry-manager', 'its manifests are not in PAWL_UPSTREAM'));
  if (whyNoLifecycleManager) options.report(skipped('Lifecycle Manager', whyNoLifecycleManager));
  const layout = { runtimes: options.quick ? 1 : 10, lifecycleManager: !whyNoLifecycleManager };
  return onStage(options, layout, (stage) => compare(stage, options));
}
