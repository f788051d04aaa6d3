// What can happen to the model's world, each with its weight. A step says what it did.
import { labels } from '../../../../../src/operations/kyma/rules/names.js';
import { verbs } from '../../../../../src/operations/rollout/rules/types.js';
import type { Dice } from '../../../../chaos/dice.js';
import { rollBackWhole } from './drills.js';
import type { Oracle } from './oracle.js';
import type { Pawl } from './pawl.js';
import { dataOf, nameOf, tracks, type World } from './world.js';

export interface Scene {
  world: World;
  pawl: Pawl;
  oracle: Oracle;
}

type Step = (scene: Scene & { dice: Dice; say(text: string): void }) => unknown;

const qualities = ['good', 'good', 'slow', 'broken', 'broken'] as const;
const [regular, fast] = tracks;
const anyTrack = (dice: Dice) => dice.pick([regular, regular, ...tracks]);

/** Mostly the one on offer. */
function anyTemplate(world: World, dice: Dice) {
  const track = anyTrack(dice);
  const any = dice.pick([...world.templates.values()]);
  return (dice.chance(0.7) && world.templates.get(`${track.module}-${world.offers.get(track)}`)) || any;
}

function edit(world: World, template, spec) {
  const metadata = { ...template.metadata, generation: template.metadata.generation + 1 };
  world.templates.set(metadata.name, { ...template, metadata, spec: { ...template.spec, ...spec } });
}

export const anyPolicy = (dice: Dice) => ({
  form: 'valid' as const,
  manual: dice.chance(0.4),
  soakMs: dice.pick([0, 60_000]),
  maxConcurrent: dice.pick([1, 2, 50]),
});

const catalogSteps: [number, Step][] = [
  [
    8,
    ({ world, dice, say }) => {
      const [track, quality] = [anyTrack(dice), dice.pick(qualities)];
      say(`${nameOf(track)} releases ${world.release(track, quality)}, which is ${quality}`);
    },
  ],
  [
    3,
    ({ world, dice, say }) => {
      const track = anyTrack(dice);
      const all = [...world.templates.values()].filter(({ spec }) => spec.moduleName === track.module);
      const version = dice.pick(all.slice(-3))?.spec.version;
      if (!version) return;
      world.offers.set(track, version);
      say(`${nameOf(track)} is pointed at ${version}`);
    },
  ],
  [
    2,
    ({ world, dice, say }) => {
      const [template, quality] = [anyTemplate(world, dice), dice.pick(qualities)];
      if (!template) return;
      world.push(template.spec.moduleName, template.spec.version, quality);
      say(`the tag of ${template.metadata.name} is pushed again, and is ${quality}`);
    },
  ],
  [
    4,
    ({ world, dice, say }) => {
      const [template, harmless] = [anyTemplate(world, dice), world.rebuilds || dice.chance(0.3)];
      if (!template) return;
      const setting = 1 - template.spec.data.spec.setting;
      edit(
        world,
        template,
        harmless ? { info: { documentation: world.unique() } } : { data: dataOf(setting) },
      );
      say(`template ${template.metadata.name} gets ${harmless ? 'another link' : `data ${setting}`}`);
    },
  ],
  [
    2,
    ({ world, dice, say }) => {
      const name = dice.pick([...world.templates.keys()].slice(-4));
      if (world.templates.delete(name)) say(`template ${name} is deleted`);
    },
  ],
];

const clusterSteps: [number, Step][] = [
  [
    2,
    ({ world, dice, say }) => {
      const channel = world.offers.has(fast) && dice.chance(0.3) ? 'fast' : 'regular';
      if (world.clusters.length < 9) say(`${world.join(dice.chance(0.3), channel)} joins ${channel}`);
    },
  ],
  [
    3,
    ({ world, dice, say }) => {
      const cluster = dice.pick(world.clusters);
      if (!world.offers.has(fast)) return;
      const channel = cluster.kyma.spec.channel === 'fast' ? 'regular' : 'fast';
      world.editKyma(cluster, ({ spec }) => (spec.channel = channel));
      say(`${cluster.name} switches to ${channel}`);
    },
  ],
  [
    3,
    ({ world, dice, say }) => {
      const cluster =
        (dice.chance(0.5) && world.clusters.find(({ offline }) => offline)) || dice.pick(world.clusters);
      cluster.offline = !cluster.offline;
      say(`${cluster.name} goes ${cluster.offline ? 'offline' : 'online'}`);
    },
  ],
  [
    2,
    ({ world, dice, say }) => {
      const isHeld = ({ kyma }) => kyma.metadata.labels[labels.skip] === 'true';
      const cluster = (dice.chance(0.5) && world.clusters.find(isHeld)) || dice.pick(world.clusters);
      world.editKyma(cluster, ({ metadata }) => (metadata.labels[labels.skip] = String(!isHeld(cluster))));
      say(`${cluster.name} is ${isHeld(cluster) ? 'held' : 'let go'}`);
    },
  ],
];

const operatorSteps: [number, Step][] = [
  [
    14,
    ({ pawl, dice, say }) => {
      const track = anyTrack(dice);
      const tried = dice.shuffled([...verbs]).slice(0, 2);
      const verb = [...(dice.chance(0.5) ? ['approve' as const] : []), ...tried].find((each) =>
        pawl.order(track, each),
      );
      if (verb) say(`${verb} ${nameOf(track)}`);
    },
  ],
  [
    2,
    ({ pawl, dice, say }) => {
      const track = anyTrack(dice);
      say(`retry ${nameOf(track)}`);
      return pawl.decide(track, true);
    },
  ],
  [
    4,
    ({ world, dice, say }) => {
      if (!world.frozen && dice.chance(0.3)) return;
      world.frozen = !world.frozen;
      say(world.frozen ? 'freeze' : 'unfreeze');
    },
  ],
  [
    5,
    ({ world, dice, say }) => {
      const form = dice.pick(['valid', 'valid', 'valid', 'invalid', 'misspelled', undefined] as const);
      world.policy = form && { ...anyPolicy(dice), form };
      say(`the policy is ${JSON.stringify(world.policy) ?? 'deleted'}`);
    },
  ],
  [2, (scene) => rollBackWhole(scene, anyTrack(scene.dice), scene.say)],
];

function restart(world: World) {
  world.unwritten.clear();
  for (const cluster of world.clusters) cluster.run = undefined;
}

const lossSteps: [number, Step][] = [
  [
    3,
    ({ world, say }) => {
      restart(world);
      say('Pawl restarts');
    },
  ],
  [
    1.5,
    ({ world, oracle, dice, say }) => {
      const track = anyTrack(dice);
      if (!world.records.has(track)) return;
      oracle.losing(track, false);
      world.records.delete(track);
      say(`the record of ${nameOf(track)} is deleted`);
    },
  ],
  [
    1.5,
    ({ world, oracle, say }) => {
      if (!world.rebuilds) return;
      for (const track of tracks) oracle.losing(track, true);
      restart(world);
      world.records.clear();
      for (const cluster of world.clusters) {
        cluster.manifests = {};
        world.editKyma(cluster, (kyma) => {
          kyma.metadata.annotations = {};
          delete kyma.status;
        });
      }
      say('the control plane is rebuilt');
    },
  ],
];

const workSteps: [number, Step][] = [
  [
    10,
    async ({ pawl, dice, say }) => {
      const [track, whole] = [anyTrack(dice), dice.chance(0.6)];
      say(`${nameOf(track)} has a round${whole ? '' : ', as far as its record'}`);
      await pawl.decide(track);
      if (whole) pawl.admit(track);
    },
  ],
  [
    14,
    async ({ world, pawl, dice, say }) => {
      const share = dice.pick([0.3, 1]);
      const chosen = world.clusters.filter(() => dice.chance(share));
      say(`steps of Kymas: ${chosen.map(({ name, run }) => `${name} ${run?.next ?? 'plan'}`).join(', ')}`);
      for (const cluster of chosen) await pawl.advance(cluster);
    },
  ],
  [
    20,
    async ({ pawl, dice, say }) => {
      const cycles = dice.between(1, 4);
      say(`everything runs ${cycles} times`);
      for (let left = cycles; left > 0; left--) await pawl.cycle();
    },
  ],
  [
    4,
    ({ pawl, dice, say }) => {
      const minutes = dice.pick([1, 3, 11]);
      say(`${minutes} minutes pass`);
      pawl.pass(minutes * 60_000);
    },
  ],
];

/** Each seed leaves some kinds of step out and favours others, so that rare ones meet. A step is listed by its weight. */
export function stepsFor(dice: Dice) {
  const chosen = [...catalogSteps, ...clusterSteps, ...operatorSteps, ...lossSteps].map(
    ([weight, step]): [number, Step] => [weight * dice.pick(weight > 5 ? [1, 2] : [0, 0, 1, 5]), step],
  );
  return [...chosen, ...workSteps].flatMap(([weight, step]) =>
    Array<Step>(Math.round(weight * 2)).fill(step),
  );
}

/** Leaves admissions and plans unused, for the next step to overtake. */
export const beginWork: Step = async ({ world, pawl, dice, say }) => {
  const plans = dice.chance(0.3);
  say(`every rollout has a round${plans ? ', and every Kyma a step' : ''}`);
  await pawl.rounds();
  for (const cluster of plans ? world.clusters : []) await pawl.advance(cluster);
};
