import { expect, test } from 'vitest';
import { restOf } from '../../../../src/operations/kyma/rules/rest.js';
import { statusesOf } from '../../../../src/operations/kyma/rules/status.js';
import { membersOf } from '../../../../src/operations/rollout/rules/members.js';
import { absence } from '../../../../src/operations/rollout/rules/standing.js';
import { splitIntoWaves } from '../../../../src/operations/rollout/rules/waves.js';

const now = new Date('2026-03-10T12:00:00Z');
const secret = (uid: string, away?: string) => ({
  metadata: { uid, labels: { 'pawl.dev/runtime-away': away } },
});
const told = { annotations: { 'pawl.dev/shoot-deleted': 'old' } };

test.each([
  { why: 'a missing Secret proves nothing', secrets: [], want: undefined },
  { why: 'its Secret says that it sleeps', secrets: [secret('old', 'Hibernated')], want: 'Hibernated' },
  { why: 'two Secrets are an error', secrets: [secret('old', 'Hibernated'), secret('new')], want: undefined },
  { why: 'its shoot took the Secret along', metadata: told, secrets: [], want: 'ShootDeleted' },
  { why: 'that Secret is about to go', metadata: told, secrets: [secret('old')], want: 'ShootDeleted' },
  { why: 'it has a new runtime', metadata: told, secrets: [secret('new')], want: undefined },
  {
    why: 'its deletion needs no runtime',
    metadata: { ...told, deletionTimestamp: 'now' },
    secrets: [],
    want: undefined,
  },
])('whether a Kyma rests: $why', ({ metadata = {}, secrets, want }) => {
  expect(restOf({ metadata }, secrets)).toBe(want);
});

const ready = (name: string) => ({
  metadata: { name, namespace: 'kcp-system' },
  status: {
    state: 'Ready',
    conditions: [{ type: 'Modules', status: 'True' }],
    modules: [{ name: 'a', state: 'Ready' }],
  },
});

function resting(kyma, rest: string) {
  const report = { plan: { rest, disconnected: true }, progress: { state: 'Succeeded', steps: [] } };
  return { ...kyma, status: statusesOf(kyma, [], report, now).kyma };
}

test('its status is stable, so that the sweep starts no run, and ends with a failure after waking', () => {
  const asleep = resting(ready('one'), 'Hibernated');
  expect(asleep.status.lastOperation.operation).toContain('hibernated');
  expect(resting(asleep, 'Hibernated')).toEqual(asleep);
  const progress = { state: 'Retrying', steps: [{ id: 'plan', error: 'no answer' }] };
  expect(statusesOf(asleep, [], { progress }, now).kyma).toMatchObject({
    state: 'Error',
    conditions: [{ type: 'Modules' }],
  });
});

test("its modules lose the error of a run that did not know of the shoot's sleep", () => {
  const progress = { state: 'Retrying', steps: [{ id: 'plan', error: 'no answer' }] };
  const failed = { ...ready('one'), status: statusesOf(ready('one'), [], { progress }, now).kyma };
  expect(resting(failed, 'Hibernated').status.modules).toMatchObject([{ state: 'Warning' }]);
});

test('a rollout defers a sleeping cluster, spends no canary on it, and leaves out one that is gone', () => {
  const kymas = [...'abcdefgh'].map((name) => resting(ready(name), 'Hibernated'));
  const track = { module: 'a', channel: 'mandatory' };
  const members = membersOf(track, [...kymas, ready('awake'), resting(ready('gone'), 'ShootDeleted')], []);
  expect(members).toHaveLength(9);
  expect(absence(members[0])).toMatchObject({ is: 'Deferred', reason: 'Hibernated' });
  const [canary] = splitIntoWaves(members, [{ name: 'canary', percent: 10 }]);
  expect(canary.map(({ cluster }) => cluster)).toEqual(['kcp-system/awake']);
});
