// What the rest of a fleet costs one part of it: runtimes that hang, and an upgrade under way.
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlaneNamespace } from '../../src/domain/kyma/names.js';
import { runtimeKymaId } from '../../src/domain/kyma/runtime-objects.js';
import { idOf } from '../../src/domain/objects.js';
import { type Rollout, rolloutKinds } from '../../src/domain/rollout/types.js';
import type { KubeObject } from '../../src/kube/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import { fiveModules, type Fleet, fleetOf, publish, untilSeen } from '../fleet.js';
import { type Options, ratio, render, type Result, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

const runs = 3;
const edits = 5;
const upgraded = fiveModules[0]!;
/** Longer than the starter takes one edit for part of a burst. */
const betweenEditsMs = 3000;

async function hanging(stage: Stage, fleet: Fleet, versions: string[]): Promise<Result> {
  const sick = stage.simulated.filter((_, index) => index % 5 === 0);
  const healthy = stage.simulated.filter((runtime) => !sick.includes(runtime));
  const samples = new Samples();
  for (let run = 0; run < 2 * runs; run++) {
    const [hung, version] = [run % 2 ? sick : [], versions.shift()!];
    hung.forEach((runtime) => runtime.pause());
    const seconds = await secondsFor(() => fleet.upgrade(upgraded, version, healthy));
    samples.add(hung.length > 0 ? 'a fifth hanging' : 'none hanging', 's', seconds);
    hung.forEach((runtime) => runtime.resume());
    await fleet.until((installed) => installed[upgraded] === version);
    await stage.settled();
  }
  return {
    title: `Upgrade the healthy four fifths of ${stage.simulated.length} simulated runtimes`,
    figures: samples.all(),
    checks: [ratio(samples.of('a fifth hanging'), samples.of('none hanging'), 1.25)],
  };
}

/** A user of a real runtime moves a module to a newer channel, and waits until it is Ready. */
async function editor(stage: Stage): Promise<() => Promise<number>> {
  const name = 'edited';
  const channels = [...'abcdefghijklmnop'].slice(0, 1 + 3 * edits).map((letter) => `channel${letter}`);
  const versionIn = (channel: string) => `1.${channels.indexOf(channel) + 1}.0`;
  const add = (options: object) =>
    addModule(stage.controlPlane.client, stage.registry.url, { name, ...options });
  await add({});
  for (const channel of channels) await add({ channel, version: versionIn(channel) });
  const own = await fleetOf(stage, stage.runtimes);
  await own.install([name]);

  const unused = [...channels];
  return async () => {
    const channel = unused.shift()!;
    await sleep(betweenEditsMs);
    return secondsFor(async () => {
      await stage.runtimes[0]!.client.patch(
        runtimeKymaId,
        { spec: { modules: [{ name, channel }] } },
        asSandbox,
      );
      await own.until((installed) => installed[name] === versionIn(channel));
    });
  };
}

/** From now on the module goes to the whole fleet in one wave, with the policy's default concurrency. */
async function applyPolicy({ controlPlane: { client } }: Stage): Promise<void> {
  const hasBegun = (record: KubeObject) => !!(record as Rollout).status?.lastGood;
  const { seen } = await untilSeen(client, rolloutKinds.Rollout, 1, hasBegun);
  const spec = { modules: [upgraded], waves: [{ name: 'all', percent: 100 }] };
  await client.apply({ ...idOf(rolloutKinds.RolloutPolicy, 'all', controlPlaneNamespace), spec }, asSandbox);
  await seen;
}

async function editing(stage: Stage, fleet: Fleet, versions: string[], edit: () => Promise<number>) {
  const samples = new Samples();
  async function during(name: string): Promise<void> {
    let over = false;
    const upgrade = secondsFor(() => fleet.upgrade(upgraded, versions.shift()!)).finally(() => (over = true));
    for (let count = 0; count < edits && !over; count++) {
      // Spaced so that they meet the whole upgrade, and not only its start.
      await sleep(count * stage.simulated.length * 12);
      const seconds = await edit();
      if (!over) samples.add(name, 's', seconds);
    }
    samples.add(`${name}: the whole fleet`, 's', await upgrade);
    await stage.settled();
  }

  await edit();
  for (let count = 0; count < edits; count++) samples.add('idle fleet', 's', await edit());
  await during('during an upgrade');
  await applyPolicy(stage);
  await during('during a rollout');
  return {
    title: `One Kyma's edit beside ${stage.simulated.length} simulated runtimes`,
    figures: samples.all(),
    checks: ['an upgrade', 'a rollout'].map((what) =>
      ratio(samples.of(`during ${what}`), samples.of('idle fleet'), 3),
    ),
  };
}

export const crowd = ({ quick }: Options): Promise<Result[]> =>
  onStage({ runtimes: 1, simulated: quick ? 50 : 250 }, async (stage) => {
    const versions = await publish(stage, fiveModules, 2 * runs + 2);
    await stage.startPawl();
    const edit = await editor(stage);
    const fleet = await fleetOf(stage, stage.simulated);
    await fleet.install(fiveModules);
    await stage.settled();
    const withHanging = await hanging(stage, fleet, versions);
    console.error(render(withHanging));
    return [withHanging, await editing(stage, fleet, versions, edit)];
  });
