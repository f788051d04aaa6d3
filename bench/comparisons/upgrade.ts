// One module's upgrade on real API servers. Each tool has its own copy of the module, on the same servers.
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { recordOf } from '../../src/operations/kyma/rules/inventory.js';
import { kymaKinds } from '../../src/operations/kyma/rules/names.js';
import type { KubeObject } from '../../src/lib/kube/types.js';
import { findTool } from '../../src/sandbox/host/binaries.js';
import { addModule, releaseModule } from '../../src/sandbox/modules/catalog.js';
import { mapLimited } from '../../src/lib/concurrency.js';
import { fleetOf, untilSeen } from '../fleet.js';
import { operatorModule } from '../operator-module.js';
import { type Options, ratio, type Result, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { kubectlApply, runTool, writeYaml } from '../tools.js';
import { secondsFor } from '../usage.js';

/** Prepares a version, and answers how to apply it everywhere. Only that is timed. */
type Contender = (version: string) => Promise<() => Promise<unknown>>;

const warmUps = 2;
/** For the stand-in kubelets to finish with the last upgrade. */
const restMs = 1500;

const kubectl =
  (stage: Stage, atOnce: number): Contender =>
  async (version) => {
    const file = await writeYaml(stage, 'kubectl.yaml', operatorModule('kubectl', version));
    return () => mapLimited(stage.runtimes, atOnce, (cluster) => kubectlApply(stage, cluster, file));
  };

const helm =
  (stage: Stage, atOnce: number): Contender =>
  async (version) => {
    const program = await findTool('helm');
    await writeYaml(stage, 'chart/templates/all.yaml', operatorModule('helm', version));
    const chart = await writeYaml(stage, 'chart/Chart.yaml', [{ apiVersion: 'v2', name: 'helm', version }]);
    const args = ['upgrade', '--install', 'helm', dirname(chart)];
    return () => mapLimited(stage.runtimes, atOnce, (cluster) => runTool(stage, program, cluster, args));
  };

/** No dry run, no inventory and no status: thirteen requests on open connections. */
const floor =
  (stage: Stage): Contender =>
  async (version) => {
    const [namespace, ...rest] = operatorModule('floor', version);
    return () =>
      mapLimited(stage.runtimes, Infinity, async ({ client }) => {
        const apply = (object: KubeObject) => client.apply(object, { manager: 'floor' });
        await apply(namespace!);
        await Promise.all(rest.map(apply));
      });
  };

async function pawl(stage: Stage): Promise<Contender> {
  const { client } = stage.controlPlane;
  const name = 'operator';
  const add = (version: string, channel?: string[]) =>
    addModule(client, stage.registry.url, { name, version, channel, objects: operatorModule(name, version) });
  await add('1.0.0');
  const fleet = await fleetOf(stage, stage.runtimes);
  await stage.startPawl();
  await fleet.install([name]);

  return async (version) => {
    await add(version, []);
    await sleep(restMs);
    await stage.settled();
    const isApplied = (manifest: KubeObject) =>
      recordOf(manifest)?.version === version && !!recordOf(manifest)?.applied;
    const { seen } = await untilSeen(client, kymaKinds.Manifest, stage.runtimes.length, isApplied);
    return () => Promise.all([releaseModule(client, { name, version }), seen]);
  };
}

export function upgrade({ quick, runs }: Options): Promise<Result[]> {
  const runtimes = quick ? 3 : 10;
  return onStage({ runtimes }, async (stage) => {
    const widths = quick ? [3] : [2, 5, 10];
    const contenders: Record<string, Contender> = {
      Pawl: await pawl(stage),
      ...Object.fromEntries(widths.map((width) => [`kubectl, ${width} at once`, kubectl(stage, width)])),
      ...Object.fromEntries(widths.map((width) => [`helm, ${width} at once`, helm(stage, width)])),
      'bare client': floor(stage),
    };
    const samples = new Samples();
    let minor = 0;
    for (let run = -warmUps; run < runs; run++) {
      for (const [name, prepare] of Object.entries(contenders)) {
        const apply = await prepare(`1.${++minor}.0`);
        // A rest of more than two seconds also keeps the starter from taking the edit for part of a burst.
        await sleep(name === 'Pawl' ? 2500 : restMs);
        const seconds = await secondsFor(apply);
        if (run >= 0) samples.add(name, 's', seconds);
        await stage.settled();
      }
    }
    const tools = samples.all().filter(({ name }) => /^(kubectl|helm)/.test(name));
    const [best] = tools.toSorted((a, b) => a.median - b.median);
    const checks = [
      ratio(samples.of('Pawl'), best!, 1),
      ratio(samples.of('Pawl'), samples.of('bare client')),
    ];
    return [
      { title: `Upgrade a 13-object module on ${runtimes} API servers`, figures: samples.all(), checks },
    ];
  });
}
