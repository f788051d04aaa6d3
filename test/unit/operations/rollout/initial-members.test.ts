import { expect, test } from 'vitest';
import { follow } from '../../../../src/operations/rollout/rules/follow.js';
import { kymaOf } from '../kyma/fixtures.js';
import { admitted, startedAt, statusOf, track } from './fixtures.js';

const news = { track, offered: '2.0.0', at: '2030-01-08T00:00:00.000Z', stoppedElsewhere: [] };
const on = (running, { admission, ...more } = {}) => ({
  ...{ running, named: running, state: 'Ready', ...more },
  kyma: kymaOf({}, { annotations: admission && admitted(admission) }),
});
const recovered = true;
const failing = { state: 'Processing' };
const unproven = (target) => statusOf({ state: 'Succeeded', target, lastGood: target, previous: target });

test.each([
  { why: 'nobody uses the channel', members: [], want: { state: 'Succeeded', lastGood: '2.0.0' } },
  { why: 'the fleet is behind', members: [on('1.0.0')], want: { state: 'Progressing', lastGood: '1.0.0' } },
  {
    why: 'an admission shows an unfinished rollout',
    members: [on('2.0.0', { admission: {} }), on('2.0.0', { admission: {} }), on('1.0.0')],
    want: { state: 'Halted', lastGood: '1.0.0' },
  },
  {
    why: 'admissions show a finished one',
    members: [on('2.0.0', { admission: {} })],
    want: { state: 'Succeeded', lastGood: '2.0.0', previous: '1.0.0' },
  },
  {
    why: 'an admission shows a rollback',
    members: [on('1.0.0', { admission: { version: '1.0.0', rollback: true, rejects: '2.0.0' } })],
    want: { state: 'Aborted', lastGood: '1.0.0', rejected: ['2.0.0'] },
  },
  {
    why: 'only runtimes say that the fleet is behind',
    members: [on('2.0.0', { recovered }), on('1.0.0', { recovered })],
    want: { state: 'Halted', lastGood: '1.0.0' },
  },
  {
    why: 'all run an earlier target that was never Ready',
    members: [on('1.5.0', { admission: { version: '1.5.0' }, ...failing })],
    want: { state: 'Progressing', lastGood: '1.0.0' },
  },
  {
    why: 'what the version stood for before is gone',
    offered: '1.0.0@0000000a',
    members: [on('1.0.0@0000000a', { admission: { version: '1.0.0@0000000a' } })],
    want: { state: 'Succeeded', previous: '1.0.0@0000000a' },
  },
])('a record begins $want.state when $why', ({ members, offered = news.offered, want }) =>
  expect(follow(undefined, members, { ...news, offered })).toMatchObject(want),
);

test.each([
  {
    why: 'a new mandatory module has no last good version after its first one halts',
    before: statusOf({ state: 'Halted', target: '1.0.0', lastGood: undefined, previous: undefined }),
    members: [on('1.0.0', failing)],
    want: { state: 'Progressing', lastGood: undefined, rejected: ['1.0.0'] },
  },
  {
    why: 'nor after it is superseded at the canary',
    before: statusOf({ target: '1.0.0', lastGood: undefined, previous: undefined }),
    members: [on('1.0.0'), on('')],
    want: { state: 'Progressing', lastGood: undefined },
  },
  {
    why: 'a version that was last good for want of clusters is not built on once they are known',
    before: unproven('1.5.0'),
    members: [on('1.0.0')],
    want: { state: 'Progressing', target: '2.0.0', lastGood: '1.0.0' },
  },
  {
    why: 'but a cluster that is switching to it does not unseat it',
    before: unproven('2.0.0'),
    members: [on('1.0.0', { named: '2.0.0' })],
    want: { state: 'Succeeded', lastGood: '2.0.0' },
  },
  {
    why: 'a record that learns of its clusters keeps its beginning',
    before: unproven('2.0.0'),
    members: [on('2.0.0'), on('1.0.0', { recovered })],
    want: { state: 'Halted', lastGood: '1.0.0', startedAt },
  },
  {
    why: 'a last good version that no recovered cluster runs gives way to theirs',
    before: statusOf({ lastGood: '1.5.0', previous: '1.5.0' }),
    members: [on('1.0.0', { recovered })],
    want: { state: 'Halted', lastGood: '1.0.0' },
  },
  {
    why: 'a target that a recovered cluster already runs may have been stopped',
    before: statusOf({ state: 'Succeeded', target: '1.0.0', waves: [{ name: 'all', passedAt: news.at }] }),
    members: [on('2.0.0', { recovered }), on('1.0.0', { recovered })],
    want: { state: 'Halted', lastGood: '1.0.0' },
  },
])('$why', ({ before, members, want }) => expect(follow(before, members, news)).toMatchObject(want));

const idle = statusOf({ state: 'Succeeded', target: '2.0.0', lastGood: '2.0.0', previous: '1.0.0' });
const takenBack = { state: 'Aborted', lastGood: '1.0.0', rejected: [], startedAt };
test.each([
  { why: 'no cluster uses this one', before: idle, members: [], want: takenBack },
  { why: 'one has come and is not Ready', before: idle, members: [on('2.0.0', failing)], want: takenBack },
  {
    why: 'this one never had another',
    before: unproven('2.0.0'),
    members: [],
    want: { state: 'Aborted', lastGood: undefined },
  },
  { why: 'a cluster is Ready on it here', before: idle, members: [on('2.0.0')], want: idle },
  {
    why: 'a person has resumed it here',
    before: { ...idle, lastOrder: { verb: 'resume' } },
    members: [],
    want: idle,
  },
])('another channel stops an unproven version, and $why', ({ before, members, want }) =>
  expect(follow(before, members, { ...news, stoppedElsewhere: ['2.0.0'] })).toMatchObject(want),
);
