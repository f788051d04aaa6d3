// How long one user's edit takes while a rollout keeps the fleet busy.
import { setTimeout as sleep } from 'node:timers/promises';
import { controlPlaneNamespace } from '../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../src/operations/kyma/rules/runtime-objects.js';
import { idOf } from '../../src/lib/kube/objects.js';
import { type Rollout, rolloutKinds } from '../../src/operations/rollout/rules/types.js';
import type { KubeObject } from '../../src/lib/kube/types.js';
import { asSandbox } from '../../src/sandbox/kubelet/types.js';
import { addModule } from '../../src/sandbox/modules/catalog.js';
import { fiveModules, fleetOf, publish, untilSeen } from '../fleet.js';
import { type Options, ratio, type Result, Samples } from '../report.js';
import { onStage, type Stage } from '../stage.js';
import { secondsFor } from '../usage.js';

const edits = 5;
/** Values of `--max-concurrent-fleet-runs`: its default, and one for each of two cores. */
const limits = [10, 2];
const upgraded = fiveModules[0]!;
/** Longer than the starter takes one edit for part of a burst. */
const betweenEditsMs = 3000;

/** A user of a real runtime moves a module to a newer channel, and waits until it is Ready. */
async function editor(stage: Stage): Promise<() => Promise<number>> {
  const name = 'edited';
  const channels = [...'abcdefghijklmnopqrstuvwxyz']
    .slice(0, limits.length * (1 + 2 * edits))
    .map((letter) => `channel${letter}`);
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

export const edit = ({ quick }: Options): Promise<Result[]> =>
  onStage({ runtimes: 1, simulated: quick ? 50 : 100 }, async (stage) => {
    const versions = await publish(stage, fiveModules, limits.length);
    await stage.startPawl();
    const editOnce = await editor(stage);
    const fleet = await fleetOf(stage, stage.simulated);
    await fleet.install(fiveModules);
    await applyPolicy(stage);

    const samples = new Samples();
    const checks = [];
    for (const [index, limit] of limits.entries()) {
      const named = (what: string) => `${limit} at once: ${what}`;
      await stage.settled();
      await stage.settled('rollout');
      await stage.killPawl();
      await stage.startPawl({ 'max-concurrent-fleet-runs': String(limit) });
      await editOnce();
      for (let count = 0; count < edits; count++) samples.add(named('idle'), 's', await editOnce());

      let over = false;
      const rollout = secondsFor(() => fleet.upgrade(upgraded, versions[index]!)).finally(
        () => (over = true),
      );
      for (let count = 0; count < edits && !over; count++) {
        const seconds = await editOnce();
        if (!over) samples.add(named('during'), 's', seconds);
      }
      samples.add(named('the whole rollout'), 's', await rollout);
      checks.push(ratio(samples.of(named('during')), samples.of(named('idle')), 2));
    }
    const title = `One Kyma's edit beside a rollout to ${stage.simulated.length} simulated runtimes`;
    return [{ title, figures: samples.all(), checks }];
  });
