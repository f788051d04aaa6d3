// How long one user's edit takes while a rollout keeps the fleet busy.
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlaneNamespace, kymaKinds } from '../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../src/operations/kyma/rules/runtime-objects.js';
import type { Manifest } from '../../src/operations/kyma/rules/types.js';
import { idOf } from '../../src/lib/kube/objects.js';
import { rolloutKinds } from '../../src/operations/rollout/rules/types.js';
import type { KubeObject } from '../../src/lib/kube/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import { fiveModules, fleetOf, publish, untilSeen } from '../fleet.js';
import { type Options, ratio, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

const upgraded = fiveModules[0]!;
/** Longer than the starter takes one edit for part of a burst. */
const betweenEditsMs = 3000;

/** A channel's name has only letters. */
const channelFor = (index: number) =>
  `channel${String(index).replace(/\d/g, (digit) => 'abcdefghij'[+digit]!)}`;

/** A user of a real runtime moves a module to a newer channel, and waits until it is Ready. */
async function editor(stage: Stage, edits: number): Promise<() => Promise<number>> {
  const name = 'edited';
  const channels = Array.from({ length: edits }, (_, index) => channelFor(index));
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

/** The module goes to the whole fleet in one wave, with the policy's default concurrency. */
const policy = {
  ...idOf(rolloutKinds.RolloutPolicy, 'all', controlPlaneNamespace),
  spec: { modules: [upgraded], waves: [{ name: 'all', percent: 100 }] },
};

export const edit = (options: Options): Promise<void> =>
  onStage(options, { runtimes: 1, simulated: options.quick ? 3 : 100 }, async (stage) => {
    const edits = options.quick ? 1 : Math.max(5, options.runs);
    const modules = options.quick ? [upgraded] : fiveModules;
    const versions = await publish(stage, modules, edits);
    await stage.controlPlane.client.apply(policy, asSandbox);
    await stage.startPawl();
    const editOnce = await editor(stage, 1 + 2 * edits);
    const fleet = await fleetOf(stage, stage.simulated);
    await fleet.install(modules);
    await stage.settled();

    const samples = new Samples();
    for (let count = -1; count < edits; count++) {
      await sleep(betweenEditsMs);
      const seconds = await editOnce();
      if (count >= 0) samples.add('idle', 's', seconds);
    }

    let measured = 0;
    for (const version of versions) {
      if (measured === edits) break;
      await Promise.all([stage.settled('rollout'), sleep(betweenEditsMs)]);
      const hasVersion = (manifest: KubeObject) =>
        manifest.metadata.name.includes(upgraded) && (manifest as Manifest).spec.version === version;
      const { seen: begun } = await untilSeen(stage.controlPlane.client, kymaKinds.Manifest, 1, hasVersion);
      let over = false;
      const rollout = secondsFor(() => fleet.upgrade(upgraded, version)).finally(() => (over = true));
      await begun;
      while (measured < edits && !over) {
        // An edit that outlasts the rollout counts too, or the slowest would be left out.
        samples.add('during', 's', await editOnce());
        measured += 1;
        await sleep(betweenEditsMs);
      }
      samples.add('a whole rollout', 's', await rollout);
    }
    const title = `One Kyma's edit beside a rollout to ${stage.simulated.length} simulated runtimes`;
    const checks = [ratio(samples.of('during'), samples.of('idle'), 2)];
    options.report({ title, figures: samples.all(), checks });
  });
