import { describe, expect, test } from 'vitest';
import { assertPermitted } from '../../../../src/activities/kyma/permit.js';
import { assignModules } from '../../../../src/operations/kyma/rules/assign.js';
import { inputsDigest } from '../../../../src/operations/kyma/rules/inputs.js';
import { pinKey } from '../../../../src/operations/kyma/rules/module-pins.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { withWork } from '../../../../src/operations/kyma/rules/work.js';
import { contextOf, kymaOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { admitted, canaryWave, everyone, manifestAt, policyOf, recordOf } from './fixtures.js';
import { fleetOf } from './model.js';

const pin = { [pinKey('app')]: JSON.stringify({ version: '1.0.0', by: 'ada', reason: 'INC-7' }) };
const templates = ['1.0.0', '2.0.0', '3.0.0'].map((version) => templateOf('app', version));
const meta = metaOf('app', { regular: '2.0.0', fast: '3.0.0' });
const noRollouts = { frozen: false, policies: [], rollouts: [] };
const naming = (version) => {
  const manifest = manifestAt('1.0.0');
  return { ...manifest, spec: { ...manifest.spec, version } };
};

function assign({
  gate = noRollouts,
  catalog = [meta, ...templates],
  modules = [{ name: 'app' }],
  manifests = [manifestAt('1.0.0')],
  annotations = pin,
}) {
  const kyma = kymaOf({ modules }, { annotations });
  return assignModules(kyma.spec, manifests, { ...contextOf(catalog, kyma), gate })[0];
}

describe("a pinned module's run", () => {
  const stays = ['install', undefined];
  test.each([
    { why: 'does not follow its channel', want: stays },
    { why: 'does, without the pin', annotations: {}, want: ['install', '2.0.0'] },
    { why: 'does not follow a switch of channel', modules: [{ name: 'app', channel: 'fast' }], want: stays },
    {
      why: 'does not follow an admission',
      gate: { ...noRollouts, policies: [policyOf()], rollouts: [recordOf()] },
      annotations: { ...pin, ...admitted() },
      want: stays,
    },
    {
      why: 'does not follow a mandatory version',
      catalog: [metaOf('app', undefined, { mandatory: { version: '2.0.0' } }), ...templates],
      modules: [],
      manifests: [manifestAt('1.0.0', 'kyma', 'Ready', { [labels.mandatory]: 'true' })],
      want: stays,
    },
    { why: 'obeys a garbled pin', annotations: { [pinKey('app')]: 'yes' }, want: stays },
    { why: 'needs no template to stay', catalog: [meta, templates[1]], want: stays },
    { why: 'undoes no upgrade that had begun', manifests: [manifestAt('2.0.0')], want: stays },
    {
      why: 'takes back a release that had not begun',
      manifests: [naming('2.0.0')],
      want: ['install', '1.0.0'],
    },
    {
      why: 'does not apply that release if it cannot take it back',
      manifests: [naming('2.0.0')],
      catalog: [meta, templates[1]],
      want: ['leave', undefined],
    },
    {
      why: 'nor if the tenant names a channel that does not exist',
      manifests: [naming('2.0.0')],
      modules: [{ name: 'app', channel: 'absent' }],
      want: ['leave', undefined],
    },
    { why: 'removes it when the tenant asks', modules: [], want: ['remove', undefined] },
    { why: 'installs it anew at the pinned version', manifests: [], want: ['install', '1.0.0'] },
    { why: 'or not at all', manifests: [], catalog: [meta, templates[1]], want: ['leave', undefined] },
  ])('$why', ({ want, ...given }) => {
    const { plan } = assign(given);
    expect([plan.action, plan.write?.version]).toEqual(want);
  });

  test('repairs drift, but only once a release has been taken back', () => {
    const drifted = { difference: 'ConfigMap a drifted', ready: true };
    expect(withWork(assign({}), drifted)).toMatchObject({ apply: drifted.difference, pinned: true });
    expect(withWork(assign({ manifests: [naming('2.0.0')] }), drifted).repair).toBeUndefined();
  });

  test('does not write a release that was planned before the pin', () => {
    const { plan, manifest } = assign({ annotations: {} });
    const write = (annotations) => () =>
      assertPermitted(noRollouts, kymaOf({}, { annotations }), plan.write, manifest);
    expect(write({})).not.toThrow();
    expect(write(pin)).toThrow('no longer admitted');
  });

  test('is started by a pin, and by its removal', () => {
    const digest = (annotations) =>
      inputsDigest(kymaOf({}, { annotations }), { accessSecrets: [], catalog: '', settings: '' });
    expect(digest(pin)).not.toBe(digest({}));
  });
});

describe('a rollout', () => {
  const pinned = { reason: 'Pinned', message: 'pinned at 1.0.0 by ada: INC-7' };

  test.each([{}, null])(
    'with the policy %o lists a pinned cluster, ends without it, and catches it up',
    (spec) => {
      const fleet = fleetOf(6, spec);
      Object.assign(fleet.clusters[0].annotations, pin);
      expect(fleet.release('2.0.0')).toMatchObject({
        state: 'Succeeded',
        progress: '5/6',
        deferred: [pinned],
      });
      expect(fleet.on('1.0.0')).toEqual(['c0']);
      delete fleet.clusters[0].annotations[pinKey('app')];
      expect(fleet.run()).toMatchObject({ progress: '6/6', deferred: [] });
    },
  );

  test('fills a percentage with clusters that can prove the version, whichever is pinned', () => {
    for (const index of [0, 1, 2, 3]) {
      const fleet = fleetOf(4, { waves: [{ name: 'first', percent: 25 }, everyone] });
      Object.assign(fleet.clusters[index].annotations, pin);
      expect(fleet.release('2.0.0')).toMatchObject({ state: 'Succeeded', progress: '3/4' });
    }
  });

  test('passes a later wave of only pinned clusters, but never takes a pin for proof', () => {
    const waves = [canaryWave, { name: 'eu', selector: { matchLabels: { region: 'eu' } } }, everyone];
    const [later, first] = [fleetOf(5, { waves }), fleetOf(5, { waves })];
    Object.assign(later.clusters[2], { labels: { region: 'eu' }, annotations: { ...pin } });
    expect(later.release('2.0.0')).toMatchObject({ state: 'Succeeded', progress: '4/5' });
    for (const cluster of first.clusters) Object.assign(cluster.annotations, pin);
    expect(first.release('2.0.0')).toMatchObject({ awaiting: 'Proof', lastGood: '1.0.0' });
  });

  test('says that a rollback leaves a pinned cluster, and takes it back once it is unpinned', () => {
    const fleet = fleetOf(3);
    fleet.release('2.0.0');
    Object.assign(fleet.clusters[2].annotations, pin);
    fleet.order('rollback');
    expect(fleet.run()).toMatchObject({
      state: 'RolledBack',
      message: '2 of 3 clusters back on 1.0.0; 1 cluster pinned, and not going back until "pawl unpin"',
    });
    delete fleet.clusters[2].annotations[pinKey('app')];
    expect(fleet.run().message).toBe('3 of 3 clusters back on 1.0.0');
  });
});
