// What release managers, operators and users do to a pair of modules.
import { expect } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { describe, idOf } from '../../../src/lib/kube/objects.js';
import type { KubeObject } from '../../../src/lib/kube/types.js';
import { eventually, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { gone } from '../kyma/fleet.js';
import {
  among,
  contains,
  dependentOf,
  evolve,
  invalidObject,
  keepAnnotations,
  markerOf,
  type Release,
  selfContained,
  usersOptions,
} from './objects.js';
import { isAhead, isShipped, isUsers, mustStay } from './oracle.js';
import {
  kymaName,
  majorOf,
  namespace,
  type Pair,
  runningIn,
  shippedBy,
  siblingOf,
  versionOf,
} from './state.js';

const runtimeOf = (world: World) => world.runtimes[0].client;
const kymaOf = (world: World) => kymaIn(world, kymaName, world.runtimes[0]);
const stateOf = (pair: Pair, module: string) => pair.controlPlane[module].status?.state;
const running = (pair: Pair, module: string) => runningIn(pair.runtime.live, pair, module);
const nextMajor = (pair: Pair, module: string) => Math.max(pair.releases[module].length, 1);
const offeredRelease = (pair: Pair, module: string) =>
  pair.releases[module][pair.controlPlane[module].offered];
const names = (objects: KubeObject[]) => objects.map(describe).join(', ') || 'nothing';

/** Enabled, and with no removal under way. */
const isActive = (pair: Pair, module: string) =>
  pair.runtime.enabled.has(module) && stateOf(pair, module) !== 'Deleting';

/** What the module runs or would be installed with, without its marker and any invalid object. */
const contentOf = (pair: Pair, module: string) =>
  shippedBy(pair, module, running(pair, module) ?? pair.controlPlane[module].offered).filter(
    ({ metadata }) => !/-(version|invalid)$/.test(metadata.name),
  );

/** Moves the channel, and deletes the templates that nothing runs, so that a long test does not slow down. */
async function offer(world: World, pair: Pair, module: string, major: number) {
  const { client } = world.controlPlane;
  const record = pair.controlPlane[module];
  if (!record.templates.includes(major)) await client.apply(pair.releases[module][major].template, asUser);
  await world.releaseModule({ name: module, version: versionOf(major) });
  const needed = [major, record.lastReady];
  for (const old of record.templates.filter((each) => !needed.includes(each)))
    await client.delete(pair.releases[module][old].template);
  record.templates = [major, ...record.templates.filter((each) => each !== major && needed.includes(each))];
  record.offered = major;
}

async function publish(world: World, pair: Pair, module: string, quality: Release['quality'], content) {
  const major = nextMajor(pair, module);
  const objects =
    quality === 'empty' ? [] : pair.dice.shuffled([markerOf(pair.name, module, major), ...content]);
  const yaml = quality === 'empty' ? pair.dice.pick(['', '---\n', '# nothing\n']) : undefined;
  const added = await world.addModule({
    name: module,
    version: versionOf(major),
    channel: [],
    objects,
    yaml,
  });
  const { metadata, spec } = added.template;
  const id = idOf(kymaKinds.ModuleTemplate, metadata.name, namespace);
  const template = { ...id, metadata: { ...id.metadata, labels: metadata.labels }, spec };
  pair.releases[module][major] = { major, quality, objects, template };
  pair.controlPlane[module].templates.push(major);
  await offer(world, pair, module, major);
  if (isActive(pair, module)) pair.goals[module] = major;
  return `${module} ${major} ships ${names(content)}`;
}

const evolved = (pair: Pair, module: string) =>
  evolve(
    pair.dice,
    pair.name,
    nextMajor(pair, module),
    contentOf(pair, module),
    contentOf(pair, siblingOf(pair, module)),
  );

export const release = (world: World, pair: Pair, module: string) =>
  publish(world, pair, module, 'good', evolved(pair, module));

/** Keeps the model's picture in step with a change that is not Pawl's. */
function note(pair: Pair, id: KubeObject, now?: KubeObject) {
  pair.runtime.live = [...pair.runtime.live.filter((each) => !among([id], each)), ...(now ? [now] : [])];
  return describe(id);
}

async function create(world: World, pair: Pair, object: KubeObject) {
  // The API server may not yet serve a CRD that is only just established.
  return note(pair, object, await eventually(() => runtimeOf(world).apply(object, asUser)));
}

async function remove(world: World, pair: Pair, object: KubeObject) {
  await runtimeOf(world).delete(object);
  // A claim stays until Kubernetes has seen that no pod uses it.
  await gone(runtimeOf(world), object);
  return note(pair, object);
}

const patch = async (world: World, pair: Pair, object: KubeObject, change: object) =>
  note(pair, object, await runtimeOf(world).patch(object, change, asUser));

/** Shipped objects that hold no others, and that Pawl is bound to repair. */
function repairable(pair: Pair) {
  if (pair.modules.some((module) => isAhead(pair, module) || stateOf(pair, module) === 'Deleting')) return [];
  return pair.modules
    .filter((module) => running(pair, module))
    .flatMap((module) => contentOf(pair, module))
    .filter(({ kind }) => !['CustomResourceDefinition', 'Namespace'].includes(kind))
    .flatMap((object) => among(pair.runtime.live, object) ?? []);
}

const modulesThat = (test: (pair: Pair, module: string) => unknown) => (pair: Pair) =>
  pair.modules.filter((module) => test(pair, module));

const releasable = modulesThat((pair, module) => stateOf(pair, module) !== 'Deleting');
const nameOfStep = (pair: Pair) => `step-${pair.history.length}`;

interface StepKind {
  /** How likely it is, among the kinds that have a target. */
  weight: number;
  targets(pair: Pair): unknown[];
  /** Answers what it did, for the report of a failure. */
  take(world: World, pair: Pair, target): Promise<string>;
}

/** Changes of what the runtime holds beside the modules' content. They cost Pawl little or no work. */
export const usersSteps: Record<string, StepKind> = {
  'user creates': {
    weight: 14,
    targets: (pair) =>
      pair.runtime.live.filter(isUsers).length < 3
        ? usersOptions(pair.name, nameOfStep(pair), pair.runtime.live)
        : [],
    take: create,
  },

  'user deletes': { weight: 14, targets: (pair) => pair.runtime.live.filter(isUsers), take: remove },

  'user annotates to keep': {
    weight: 2,
    targets: (pair) =>
      repairable(pair).filter((object) => ['ConfigMap', 'Secret'].includes(object.kind) && !mustStay(object)),
    take(world, pair, object) {
      const annotations = Object.fromEntries([pair.dice.pick(keepAnnotations)]);
      return patch(world, pair, object, { metadata: { annotations } });
    },
  },

  'user deletes what was kept': {
    weight: 3,
    targets(pair) {
      if (pair.modules.some((module) => isAhead(pair, module))) return [];
      const shipped = pair.modules.flatMap((module) => shippedBy(pair, module, running(pair, module)));
      return pair.runtime.live.filter((each) => isShipped(each) && mustStay(each) && !among(shipped, each));
    },
    take: remove,
  },

  'operator creates a dependent': {
    weight: 6,
    targets(pair) {
      const { live } = pair.runtime;
      const inNamespace = (object) =>
        live.some((each) => each.kind === 'Namespace' && contains(each, object));
      return repairable(pair).filter((object) => object.kind === 'ConfigMap' && inNamespace(object));
    },
    take: (world, pair, owner) => create(world, pair, dependentOf(pair.name, nameOfStep(pair), owner)),
  },
};

/** Changes that Pawl must answer. */
export const moduleSteps: Record<string, StepKind> = {
  release: { weight: 18, targets: releasable, take: release },

  'refused release': {
    weight: 5,
    targets: releasable,
    take(world, pair, module) {
      const content = evolved(pair, module);
      return publish(world, pair, module, 'refused', [
        ...content,
        invalidObject(pair.dice, pair.name, content),
      ]);
    },
  },

  'empty release': {
    weight: 3,
    targets: releasable,
    take: (world, pair, module) => publish(world, pair, module, 'empty', []),
  },

  'fixed release': {
    weight: 12,
    targets: (pair) => releasable(pair).filter((module) => offeredRelease(pair, module).quality !== 'good'),
    take: release,
  },

  'move between modules': {
    weight: 7,
    targets: (pair) =>
      releasable(pair).length < 2 ? [] : pair.modules.filter((m) => contentOf(pair, m).length),
    async take(world, pair, from) {
      const to = siblingOf(pair, from);
      const [ours, theirs] = [contentOf(pair, from), contentOf(pair, to)];
      const staying = selfContained(
        pair.name,
        ours.filter(() => pair.dice.chance(0.4)),
      );
      const moving = ours.filter((object) => !among(staying, object) && !among(theirs, object));
      const contents = { [from]: staying, [to]: selfContained(pair.name, [...theirs, ...moving]) };
      const done: string[] = [];
      for (const module of pair.dice.shuffled(pair.modules))
        done.push(await publish(world, pair, module, 'good', contents[module]));
      return done.join('; ');
    },
  },

  'channel goes back': {
    weight: 4,
    targets: (pair) =>
      pair.modules.flatMap((module) => {
        const { offered, lastReady, upgradedFrom } = pair.controlPlane[module];
        const major = offered > lastReady ? lastReady : upgradedFrom;
        return isActive(pair, module) && major < offered ? { module, major } : [];
      }),
    async take(world, pair, { module, major }) {
      await offer(world, pair, module, major);
      return `${module} to ${major}`;
    },
  },

  'channel catches up': {
    weight: 12,
    targets: modulesThat((pair, m) => isActive(pair, m) && running(pair, m) > pair.controlPlane[m].offered),
    async take(world, pair, module) {
      await offer(world, pair, module, running(pair, module));
      return `${module} to ${running(pair, module)}`;
    },
  },

  rollback: {
    weight: 40,
    targets: modulesThat((pair, module) => {
      const { rollout, lastReady, upgradedFrom } = pair.controlPlane[module];
      if (!rollout || !isActive(pair, module) || !lastReady || running(pair, module) !== lastReady)
        return false;
      const [target, previous] = [majorOf(rollout.target), majorOf(rollout.previous)];
      if (!previous || previous === target) return false;
      if (['Progressing', 'Halted'].includes(rollout.state)) return previous === lastReady;
      return rollout.state === 'Succeeded' && target === lastReady && previous === upgradedFrom;
    }),
    async take(world, pair, module) {
      const { target, previous } = pair.controlPlane[module].rollout;
      const { code, stderr } = await world.pawl(['rollout', 'rollback', `${module}/regular`]);
      expect(code, stderr).toBe(0);
      pair.rolledBack.add(`${module}@${majorOf(target)}`);
      pair.goals[module] = majorOf(previous);
      return `${module} from ${majorOf(target)} to ${majorOf(previous)}`;
    },
  },

  disable: {
    weight: 8,
    targets: modulesThat((pair, module) => pair.runtime.enabled.has(module)),
    async take(world, pair, module) {
      await kymaOf(world).disable(module);
      pair.runtime.enabled.delete(module);
      return module;
    },
  },

  enable: {
    weight: 15,
    targets: modulesThat((pair, module) => !pair.runtime.enabled.has(module)),
    async take(world, pair, module) {
      await kymaOf(world).enable(module);
      pair.runtime.enabled.add(module);
      return module;
    },
  },

  'drift by deletion': { weight: 4, targets: repairable, take: remove },

  'drift by edit': {
    weight: 4,
    targets: (pair) => repairable(pair).filter(({ data }) => data),
    take: (world, pair, object) =>
      patch(world, pair, object, { data: { [Object.keys(object.data)[0]]: btoa('edited') } }),
  },
};

/** A pair's part of a round: up to two steps of users, then one for Pawl. Answers their kinds. */
export async function takeSteps(world: World, pair: Pair) {
  const taken: string[] = [];
  for (const kinds of [usersSteps, usersSteps, moduleSteps]) {
    const possible = Object.entries(kinds).filter(([, { targets }]) => targets(pair).length > 0);
    if (possible.length === 0) continue;
    const name = pair.dice.pick(possible.flatMap(([each, { weight }]) => Array(weight).fill(each)));
    const { targets, take } = kinds[name];
    pair.history.push(`${name}: ${await take(world, pair, pair.dice.pick(targets(pair)))}`);
    taken.push(name);
  }
  return taken;
}
