import { expect, test } from 'vitest';
import { rangesOverlap } from '../../../../src/operations/shoot/rules/control-plane/addresses.js';
import {
  candidateSeedOf,
  newPlacementProblems,
  placementProblems,
} from '../../../../src/operations/shoot/rules/placement.js';
import { profile, seedOf, shootOf } from './fixtures.js';

const placing = ({ shoot = {}, seed = {}, seedMetadata = {}, catalogue = {}, tolerations = undefined }) => ({
  shoot: shootOf({ spec: shoot }),
  seed: seedOf(seed, seedMetadata),
  cloudProfile: { ...profile, spec: { ...profile.spec, ...catalogue } },
  project: { spec: { tolerations } },
});

const eu = { seedSelector: { matchLabels: { law: 'eu' } } };
const restricted = { accessRestrictions: [{ name: 'eu-only' }] };
const hidden = { settings: { scheduling: { visible: false } } };
const tainted = (value?) => ({ taints: [{ key: 'gpu', value }] });
const tolerating = (value?) => ({ tolerations: [{ key: 'gpu', value }] });
const tolerant = (type) => ({ controlPlane: { highAvailability: { failureTolerance: { type } } } });
const zones = (...zones) => ({ provider: { type: 'cloud', region: 'north', zones } });
const defaults = { networks: { nodes: '10.0.0.0/8', shootDefaults: { pods: '10.1.0.0/16' } } };

test.each([
  { why: 'nothing is asked' },
  { why: 'the selector matches', shoot: eu, seedMetadata: { labels: { law: 'eu' } } },
  { why: 'any provider will do', shoot: { seedSelector: { providerTypes: ['*'] } } },
  { why: 'the restriction is offered', shoot: restricted, seed: restricted },
  { why: 'a taint without a value takes any', shoot: tolerating('a'), seed: tainted() },
  { why: "the project's default tolerates", seed: tainted(), tolerations: { defaults: [{ key: 'gpu' }] } },
  {
    why: 'the whitelist allows it',
    shoot: tolerating('a'),
    seed: tainted('a'),
    tolerations: { whitelist: [{ key: 'gpu' }] },
  },
  { why: 'a hidden seed is named', seed: hidden },
  { why: 'three zones hold a quorum', shoot: tolerant('zone'), seed: zones('a', 'b', 'c') },
  { why: 'nodes need no zones', shoot: tolerant('node') },
  { why: 'a workerless shoot gets no pod range', seed: defaults },
])('a Seed fits: $why', (row) => {
  expect(placementProblems(placing(row))).toEqual([]);
});

test.each([
  { says: "the shoot's seedSelector", shoot: eu },
  { says: "the CloudProfile's seedSelector", catalogue: eu },
  { says: 'provider type cloud', shoot: { seedSelector: { providerTypes: ['other'] } } },
  { says: 'does not offer the access restriction eu-only', shoot: restricted },
  {
    says: 'in region north',
    ...{ shoot: restricted, seed: restricted },
    catalogue: { regions: [{ name: 'north', accessRestrictions: [] }] },
  },
  { says: 'its taint gpu', seed: tainted() },
  { says: 'its taint gpu=a', shoot: tolerating(), seed: tainted('a') },
  { says: 'whitelist', shoot: tolerating(), seed: tainted(), tolerations: { whitelist: [] } },
  { says: 'not visible', shoot: { seedName: undefined }, seed: hidden },
  { says: 'being deleted', seedMetadata: { deletionTimestamp: 'now' } },
  { says: '3 zones', shoot: tolerant('zone'), seed: zones('a', 'b', 'b') },
  {
    says: "services range 10.1.0.0/24 overlaps the seed's pods range",
    shoot: { networking: { services: '10.1.0.0/24' } },
    seed: { networks: { pods: '10.1.0.0/16' } },
  },
  { says: 'pods range 10.1.0.0/16 overlaps', shoot: { provider: { workers: [{}] } }, seed: defaults },
  { says: 'overlaps its services', shoot: { networking: { nodes: '10.0.0.0/8', services: '10.2.0.0/16' } } },
])('a Seed does not fit: $says', (row) => {
  expect(placementProblems(placing(row))).toEqual([expect.stringContaining(row.says)]);
});

test.each([
  ['10.0.0.0/16', '10.1.0.0/16', false],
  ['10.0.255.7/24', '10.0.0.0/16', true],
  ['10.001.0.0/16', '10.1.2.0/24', true],
  ['0.0.0.0/0', '192.0.2.0/24', true],
  ['2001:db8::/48', '2001:db8:0:1::/64', true],
  ['2001:db8::/64', '2001:db8:0:1::/64', false],
  ['::/0', '10.0.0.0/8', false],
])('%s and %s overlap: %s', (a, b, overlap) => {
  expect([rangesOverlap(a, b), rangesOverlap(b, a)]).toEqual([overlap, overlap]);
});

test('a running shoot answers for what it newly asks, and not for a change of its Seed', () => {
  const rolledOut = shootOf({ spec: eu });
  const changed = (more) =>
    newPlacementProblems(placing({ shoot: { ...eu, ...more }, seed: tainted() }), rolledOut);
  expect(changed({ purpose: 'production' })).toEqual([]);
  expect(changed(restricted)).toEqual([expect.stringContaining('eu-only')]);
});

test.each([
  { why: 'the only one that fits takes it', specs: [tainted(), {}], want: 'b' },
  { why: 'its owner chooses among several', specs: [{}, {}], want: undefined },
  { why: 'the closest says why none fits', specs: [{ ...tainted(), ...hidden }, hidden], want: 'b' },
  { why: 'there may be no Seed', specs: [], want: undefined },
])('a Shoot that names no seed: $why', ({ specs, want }) => {
  const seeds = specs.map((spec, index) => seedOf(spec, { name: 'ab'[index] }));
  expect(candidateSeedOf(shootOf({ spec: { seedName: undefined } }), seeds)).toBe(want);
});
