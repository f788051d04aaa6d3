// The short form of the gate's model test, against the real Pawl. See docs/explanation/gate-model-test.md.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { freezeId, recordIdOf } from '../../../src/operations/rollout/rules/types.js';
import { diceFor } from '../../chaos/dice.js';
import { type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { wholeNumberFrom } from '../../support/settings.js';
import {
  canaryLabel,
  canaryWave,
  flags,
  namespace,
  patiently,
  policyOf,
  replanned,
  rolloutIn,
} from './support.js';

const seed = wholeNumberFrom('PAWL_MODEL_SEED', 1);
const dice = diceFor(seed, 'gate');
const name = 'billing';
const canary = 'canary';
const others = ['other-1', 'other-2', 'other-3'];
const waves = [canaryWave, { name: 'rest', percent: 100, approval: 'manual' }];
const policy = (more = {}) => policyOf({ modules: [name], waves, ...more });

let world: World;
let pawl: PawlProcess;
let rollout;
let manifests;
let version = '1.0.0';

/** Each release's layer, by its number. */
const layers: string[] = [];
/** The releases that clusters may be given. It widens before the step that allows more, and narrows only at rest. */
const allowed = { lastGood: 0, candidate: 0, approved: false, frozen: false };
const none = -1;
const taken: string[] = [];
const given = [];

const layerOf = (manifest) => manifest?.spec.install.source.ref;
const kymaOf = ({ metadata }) => metadata.labels[labels.kymaName];

function note(manifest, before) {
  const layer = layerOf(manifest);
  if (layer !== layerOf(before))
    given.push({ cluster: kymaOf(manifest), layer, after: taken.at(-1), ...allowed });
}

function isOutOfTurn({ cluster, layer, lastGood, candidate, approved, frozen }) {
  const inItsWave = layer === layers[candidate] && (cluster === canary || approved);
  return frozen || (layer !== layers[lastGood] && !inItsWave);
}

const allRun = (release: number) =>
  patiently(() => {
    const ready = manifests
      .all()
      .filter((each) => layerOf(each) === layers[release] && each.status?.state === 'Ready');
    expect(ready.map(kymaOf).sort()).toEqual([canary, ...others]);
  });

const recordShows = (release: number, wanted) =>
  patiently(async () => {
    const status = await rollout.status();
    const target = status.releases.find((each) => (each.revision ?? each.version) === status.target);
    expect({ ...status, layer: target.pin.source.ref }).toMatchObject({ ...wanted, layer: layers[release] });
  });

async function order(verb: string) {
  taken.push(verb);
  expect(await world.pawl(['rollout', verb, `${name}/regular`])).toMatchObject({ code: 0 });
}

/** Makes the clusters behind the canary try the gate, and waits until the watch has seen whatever they wrote. */
async function tryTheGate() {
  await replanned(world, others);
  const layersIn = (all) => all.map((each) => `${kymaOf(each)} ${layerOf(each)}`).sort();
  await patiently(async () =>
    expect(layersIn(manifests.all())).toEqual(
      layersIn(await world.controlPlane.client.list(kymaKinds.Manifest)),
    ),
  );
}

async function release(broken: boolean, again: boolean) {
  allowed.candidate = layers.length;
  if (!again) version = `${layers.length + 1}.0.0`;
  taken.push(`${version} is ${again ? 'pushed again' : 'released'}, and is ${broken ? 'broken' : 'good'}`);
  const imageTag = `build-${layers.length}${broken ? '-broken' : ''}`;
  layers.push((await world.addModule({ name, version, imageTag })).digest);
}

async function withPolicy(change: () => Promise<unknown>) {
  await change();
  await tryTheGate();
  await world.controlPlane.client.apply(policy(), asUser);
}

const templates = () => world.controlPlane.client.list(kymaKinds.ModuleTemplate, { namespace });

const disturbances: Record<string, () => Promise<unknown>> = {
  'the policy is deleted': () => withPolicy(() => world.controlPlane.client.delete(policy())),
  'the policy is misspelled': () =>
    withPolicy(() => world.controlPlane.client.apply(policy({ modules: ['biling'] }), asUser)),
  async 'a second policy overlaps it'() {
    const rival = { ...policy(), metadata: { name: 'rival', namespace } };
    await withPolicy(() => world.controlPlane.client.apply(rival, asUser));
    await world.controlPlane.client.delete(rival);
  },
  async 'the record is deleted'() {
    await world.controlPlane.client.delete(recordIdOf({ namespace, module: name, channel: 'regular' }));
    await recordShows(allowed.candidate, { state: 'Halted' });
  },
  async 'earlier templates are deleted'() {
    for (const template of await templates())
      if (template.spec.version !== version) await world.controlPlane.client.delete(template);
  },
  async 'the templates get another link'() {
    const spec = { info: { repository: 'https://example.com', documentation: 'https://example.com/docs' } };
    for (const template of await templates())
      await world.controlPlane.client.patch(template, { spec }, asUser);
  },
  async 'a cluster joins'() {
    await world.addKyma('other-4', world.simulated[4], { modules: [name] });
    others.push('other-4');
    await patiently(() => expect(manifests.all().map(kymaOf)).toContain('other-4'));
  },
  async 'Pawl restarts'() {
    await pawl.stop();
    pawl = await world.startPawl({ flags });
    await pawl.ready;
  },
};

/** Takes a release as far as the canary. */
async function begin({ broken, again, frozen }) {
  const { client } = world.controlPlane;
  if (frozen) {
    taken.push('freeze');
    await client.create(freezeId, asUser);
    allowed.frozen = true;
  }
  await release(broken, again);
  if (frozen) {
    await recordShows(allowed.candidate, { frozen: true });
    await replanned(world, [canary]);
    await tryTheGate();
    taken.push('unfreeze');
    allowed.frozen = false;
    await client.delete(freezeId);
  }
  await recordShows(allowed.candidate, broken ? { state: 'Halted' } : { awaiting: 'Approval' });
}

async function approve() {
  if ((await rollout.status()).state === 'Halted') await order('resume');
  await recordShows(allowed.candidate, { state: 'Progressing', awaiting: 'Approval' });
  await tryTheGate();
  allowed.approved = true;
  await order('approve');
  await allRun(allowed.candidate);
  await recordShows(allowed.candidate, { state: 'Succeeded' });
}

async function rollBack() {
  const rejected = allowed.candidate;
  Object.assign(allowed, { candidate: none, approved: false });
  await order('rollback');
  await allRun(allowed.lastGood);
  await recordShows(rejected, { state: 'RolledBack' });
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 5 });
  const { client } = world.controlPlane;
  rollout = rolloutIn(world, name);
  manifests = client.watch(kymaKinds.Manifest, { namespace, signal: world.signal, changed: note });
  await release(false, false);
  await client.apply(policy(), asUser);
  for (const [index, kyma] of [canary, ...others].entries())
    await world.addKyma(kyma, world.simulated[index], { modules: [name], labels: index ? {} : canaryLabel });
  pawl = await world.startPawl({ flags });
  await allRun(allowed.lastGood);
});
afterAll(() => world?.stop());

test(`seed ${seed}: nothing passes the gate out of turn, and every rollback arrives`, async ({
  onTestFailed,
}) => {
  onTestFailed(() => console.error([`Seed ${seed}:`, ...taken].join('\n')));
  // Every seed deals every kind of step, in an order of its own.
  const deck = dice.shuffled(Object.keys(disturbances));
  const [again, frozen] = [0, 1].map(() => dice.shuffled([true, false, false]));
  const fates = dice.shuffled(['broken', 'kept', dice.pick(['aborted', 'regretted'])]);

  for (const [index, fate] of fates.entries()) {
    await begin({ broken: fate === 'broken', again: again[index], frozen: frozen[index] });
    if (fate === 'aborted') await order('abort');
    for (const step of deck.splice(0, 3)) {
      taken.push(step);
      await disturbances[step]();
      await tryTheGate();
    }
    if (fate === 'kept' || fate === 'regretted') await approve();
    if (fate === 'kept')
      Object.assign(allowed, { lastGood: allowed.candidate, candidate: none, approved: false });
    else await rollBack();
    await tryTheGate();
    expect(given.filter(isOutOfTurn)).toEqual([]);
  }
}, 600_000);
