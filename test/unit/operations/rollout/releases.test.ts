import { expect, test } from 'vitest';
import { revisionOf } from '../../../../src/operations/kyma/rules/revision.js';
import {
  asRead,
  knownReleases,
  releasesFor,
  unchangedAmong,
  unlessContradicted,
} from '../../../../src/operations/rollout/rules/releases.js';
import { contextOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { manifestAt, statusOf, track } from './fixtures.js';

const pinTo = (ref) => ({ source: { ref } });
const releaseOf = (ref, more = {}, spec = {}) => ({
  ...{ version: '1.0.0', componentName: 'example.com/app', legacy: false, pin: pinTo(ref), ...more },
  template: templateOf('app', '1.0.0', spec),
});
const other = '1.0.0@0000000a';
const anotherRevision = expect.stringMatching(/^1\.0\.0@[0-9a-f]{8}$/);

function memberOn(running, spec = {}, more = {}) {
  const manifest = manifestAt('1.0.0');
  Object.assign(manifest.spec, spec);
  return { running, named: running, applied: true, manifest, ...more };
}

test.each([
  { why: 'content that is new keeps its version', known: [], want: '1.0.0' },
  { why: 'so does the same content', known: [releaseOf('a')], want: '1.0.0' },
  { why: 'another layer is another revision', known: [releaseOf('b')], want: anotherRevision },
  { why: 'and so is other data', known: [releaseOf('a', {}, { data: { size: 1 } })], want: anotherRevision },
  {
    why: 'a link is no change',
    known: [releaseOf('a', {}, { info: { documentation: 'x' } })],
    want: '1.0.0',
  },
  {
    why: 'known content keeps its name',
    known: [releaseOf('b'), releaseOf('a', { revision: other })],
    want: other,
  },
  { why: 'unknown content may be what was rejected', known: [], rejected: [other], want: other },
])('$why', ({ known, rejected = [], want }) =>
  expect(revisionOf(asRead(releaseOf('a'), pinTo('a'), known, rejected))).toEqual(want),
);

test.each([
  { why: 'a template is taken for what the clusters run', size: 1, unchanged: true },
  { why: 'unless it was edited while there was no record', size: 2, unchanged: false },
])('$why', ({ size, unchanged }) => {
  const [meta, template] = [
    metaOf('app', { regular: '1.0.0' }),
    templateOf('app', '1.0.0', { data: { size } }),
  ];
  const member = memberOn('1.0.0', { resource: { size: 1, metadata: { name: 'kyma-app' } } });
  const offer = { ...track, version: '1.0.0', source: meta };
  const known = knownReleases([], [member], offer, contextOf([meta, template]).catalog);
  expect(known).toMatchObject([{ template: { spec: { data: { size: 1 } } } }]);
  expect(!!unchangedAmong(known, { ...releaseOf('a'), template })).toBe(unchanged);
});

test.each([
  { why: 'stands if the runtimes have its layer', ref: 'sha256:1.0.0', stands: true },
  { why: 'yields if they have another', ref: 'pushed-again', stands: false },
  { why: 'yields if they know it by another name', ref: 'sha256:1.0.0', running: other, stands: false },
  { why: 'stands against Manifests that were not lost', ref: 'pushed-again', recovered: false, stands: true },
])('a pin $why', ({ ref, running = '1.0.0', recovered = true, stands }) =>
  expect(unlessContradicted([releaseOf(ref)], [memberOn(running, {}, { recovered })])).toHaveLength(
    stands ? 1 : 0,
  ),
);

test('rejected content is known again when its tag is pushed back', () => {
  const status = statusOf({ target: other, lastGood: '0.9.0', previous: '0.9.0', rejected: ['1.0.0'] });
  const kept = releasesFor(status, [releaseOf('b', { revision: other }), releaseOf('a')]);
  expect(revisionOf(asRead(releaseOf('a'), pinTo('a'), kept, status.rejected))).toBe('1.0.0');
});
