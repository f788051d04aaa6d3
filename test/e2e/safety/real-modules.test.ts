// Kyma's own modules, side by side on one runtime. Their pods are stand-ins, so their webhooks are dead.
import { readFileSync } from 'node:fs';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { describe as nameOf, idOf, keyOf } from '../../../src/lib/kube/objects.js';
import { hasUpstream, upstream } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { type Fleet, gone, present, startFleet } from '../kyma/fleet.js';
import { home } from './objects.js';
import { deliver, expectQuietSweeps, remember, sweepUntil } from './support.js';

const modules = [
  { name: 'btp-manager', from: '1.3.15', to: '1.3.20' },
  { name: 'keda-manager', from: '1.10.1', to: '1.12.1' },
  { name: 'nats-manager', from: '1.5.2', to: '1.6.4' },
  { name: 'telemetry-manager', from: '1.65.0', to: '1.69.0' },
];

function releaseOf(name, version) {
  const read = (ending) => readFileSync(upstream(`kyma/modules/${name}-${version}.${ending}`), 'utf8');
  const yaml = read('yaml');
  const [defaultCr] = loadAll(read('cr.yaml')).filter(Boolean);
  return {
    options: { name, version, yaml, defaultCr },
    objects: loadAll(yaml).filter(Boolean),
    defaultCr: idOf(defaultCr, defaultCr.metadata.name, home),
  };
}

describe.skipIf(!hasUpstream)('a real module', () => {
  let fleet: Fleet;
  let world, skr, kyma;

  beforeAll(async () => {
    ({ world, skr } = fleet = await startFleet({ garbageCollector: true }));
    await fleet.startPawl();
    kyma = await fleet.addKyma('real');
    await kyma.converges();
  });
  afterAll(() => world?.stop());

  /** The server is the judge: applying the release once more would change the content of no object. */
  async function expectHolds(objects) {
    const content = ({ metadata: _metadata, status: _status, ...rest }) => rest;
    for (const object of objects) {
      const live = await skr.get(object);
      expect(live, nameOf(object)).toBeDefined();
      const again = await skr.apply(object, { ...asUser, dryRun: true });
      expect(content(live), nameOf(object)).toEqual(content(again));
    }
  }

  describe('is installed, with its default CR', () => {
    test.concurrent.each(modules)('$name $from', async ({ name, from }) => {
      const { options, objects, defaultCr } = releaseOf(name, from);
      await deliver(world, kyma, options);
      await expectHolds(objects);
      expect(await skr.get(defaultCr)).toBeDefined();
    });
  });

  describe('is upgraded in place', () => {
    test.concurrent.each(modules)('$name $to', async ({ name, from, to }) => {
      const [old, next] = [releaseOf(name, from), releaseOf(name, to)];
      const shipped = new Set(next.objects.map(keyOf));
      const carried = old.objects.filter((object) => shipped.has(keyOf(object)));
      const allStay = await remember(fleet.runtime, ...carried, old.defaultCr);

      await deliver(world, kyma, next.options);
      await expectHolds(next.objects);
      await allStay();
      expect(await present(skr, old.objects)).toEqual(carried.map(nameOf));
    });
  });

  test('is repaired by a sweep, and then left alone', async () => {
    await kyma.converges();
    const objects = modules.flatMap(({ name, to }) => releaseOf(name, to).objects);
    const image = [{ op: 'replace', path: '/spec/template/spec/containers/0/image', value: 'edited' }];
    for (const object of objects) {
      if (object.kind === 'Deployment') await skr.patch(object, image, asUser);
      if (object.kind === 'ClusterRole') await skr.patch(object, { rules: [] }, asUser);
      if (/Binding$|^ConfigMap$|^Validating/.test(object.kind)) await skr.delete(object);
    }

    await sweepUntil(world, () => expectHolds(objects));
    await expectQuietSweeps(world, kyma);
  });

  describe('is removed, and leaves nothing', () => {
    test.concurrent.each(modules)('$name', async ({ name, to }) => {
      const { objects, defaultCr } = releaseOf(name, to);
      await kyma.disable(name);
      await kyma.moduleGoes(name);
      await gone(skr, ...objects, defaultCr);
    });
  });
});
