import { describe, expect, test } from 'vitest';
import { decide } from '../../../../src/operations/shoot/rules/decide.js';
import {
  isMigrated,
  needsRestore,
  needsState,
} from '../../../../src/operations/shoot/rules/extensions/migration.js';
import {
  addressProblem,
  moveDutyOf,
  moveTypeOf,
  ownerOf,
  seedsProblem,
  whyMoveWaits,
} from '../../../../src/operations/shoot/rules/move.js';
import { startedStatus, succeededStatus } from '../../../../src/operations/shoot/rules/status.js';
import { now, rules, seedOf, shootOf, statusIn } from './fixtures.js';

const shootIn = (wanted: string, holder: string, move?: object, status = {}, parts = {}) =>
  shootOf({
    spec: { seedName: wanted },
    status: statusIn('Succeeded', {
      ...{ uid: 'uid-1', seedName: holder },
      move: move && { from: 'one', to: 'two', ...move },
      ...status,
    }),
    ...parts,
  });

const startOf = (shoot) => decide(shoot, seedOf(), rules, { now, retried: false }).start;

describe('a move from one to two', () => {
  test.each`
    phase           | wanted   | holder   | owner    | type         | started        | succeeded
    ${undefined}    | ${'two'} | ${'one'} | ${'one'} | ${'Migrate'} | ${'Checking'}  | ${'HandedOver'}
    ${'Leaving'}    | ${'two'} | ${'one'} | ${'one'} | ${'Migrate'} | ${'Leaving'}   | ${'HandedOver'}
    ${'Leaving'}    | ${'one'} | ${'one'} | ${'one'} | ${'Restore'} | ${'Returning'} | ${undefined}
    ${'HandedOver'} | ${'two'} | ${'two'} | ${'two'} | ${'Restore'} | ${'Restoring'} | ${'Releasing'}
    ${'HandedOver'} | ${'one'} | ${'two'} | ${'one'} | ${'Restore'} | ${'Returning'} | ${undefined}
    ${'Restoring'}  | ${'one'} | ${'two'} | ${'two'} | ${'Migrate'} | ${'Restoring'} | ${'HandedOver'}
    ${'Serving'}    | ${'two'} | ${'two'} | ${'two'} | ${'Restore'} | ${'Serving'}   | ${'Releasing'}
    ${'Serving'}    | ${'one'} | ${'two'} | ${'two'} | ${'Migrate'} | ${'Leaving'}   | ${'HandedOver'}
    ${'Returning'}  | ${'two'} | ${'one'} | ${'one'} | ${'Restore'} | ${'Returning'} | ${undefined}
  `('in phase $phase, wanted in $wanted: $owner does a $type', (row) => {
    const arrived = ['Restoring', 'Serving'].includes(row.phase);
    const shoot = shootIn(row.wanted, row.holder, row.phase && { phase: row.phase, arrived });
    const start = startOf(shoot);
    expect([ownerOf(shoot), start.type]).toEqual([row.owner, row.type]);
    const status = startedStatus(shoot, start, rules, now);
    expect([status.seedName, status.move.phase]).toEqual([row.owner, row.started]);
    const end = succeededStatus({ ...shoot, status }, start, false, now);
    expect([end.seedName, end.move?.phase]).toEqual([
      row.type === 'Migrate' ? row.wanted : row.owner,
      row.succeeded,
    ]);
  });

  test.each([
    ['a change of mind', 'one', {}, 'Reconcile'],
    ['a deletion', 'two', { metadata: { deletionTimestamp: now.toISOString() } }, 'Delete'],
  ])('is forgotten after %s while the source is untouched', (_, wanted, parts, type) => {
    const shoot = shootIn(wanted, 'one', { phase: 'Checking' }, statusIn('Processing'), parts);
    expect(startOf(shoot).type).toBe(type);
    expect(startedStatus(shoot, startOf(shoot), rules, now).move).toBeUndefined();
  });

  test("drops one destination's answer when another is named", () => {
    const shoot = shootIn('three', 'one', { phase: 'Checking', snapshot: 's', answer: {} });
    const { move } = startedStatus(shoot, startOf(shoot), rules, now);
    expect(move).toEqual({ from: 'one', to: 'three', phase: 'Checking' });
  });

  test.each([
    [{ lastOperation: { type: 'Create', state: 'Error' } }, 'the shoot to be created'],
    [{ backup: { restore: {} } }, 'a restore to end'],
    [{ hibernated: true }, 'the shoot to wake up'],
    [{ credentials: { rotation: { serviceAccountKey: { phase: 'Completing' } } } }, 'phase Completing'],
    [{ move: { from: 'zero', to: 'one', phase: 'Releasing' } }, 'the last move to end'],
  ])('waits, and the source carries on: %j', (status, reason) => {
    const shoot = shootIn('two', 'one', undefined, status);
    expect(whyMoveWaits(shoot)).toContain(reason);
    expect([ownerOf(shoot), moveTypeOf(shoot)]).toEqual(['one', undefined]);
  });

  test('is not needed for a shoot that has nothing in any seed', () => {
    const shoot = shootIn('two', 'one', undefined, { uid: undefined });
    expect([ownerOf(shoot), moveTypeOf(shoot)]).toEqual(['two', undefined]);
  });

  test('has the destination restore the last snapshot, and a returning source none', () => {
    const handed = shootIn('two', 'two', { phase: 'HandedOver', snapshot: 'last' });
    const { backup } = startedStatus(handed, startOf(handed), rules, now);
    expect(backup.restore).toMatchObject({ snapshot: 'last', seed: 'one', cause: 'move' });
    const back = shootIn('one', 'one', { phase: 'HandedOver', snapshot: 'last' }, { backup });
    expect(startedStatus(back, startOf(back), rules, now).backup.restore).toBeUndefined();
  });

  test('leaves a rotation queued', () => {
    const annotations = { 'gardener.cloud/operation': 'rotate-ca-start' };
    const shoot = shootIn('two', 'two', { phase: 'HandedOver' }, {}, { annotations });
    expect(startOf(shoot)).toMatchObject({ type: 'Restore', requests: [] });
  });

  test.each([
    [{ phase: 'Checking' }, 'two', 'one', {}],
    [{ phase: 'Checking', snapshot: 's' }, 'two', 'one', { two: 'answer' }],
    [{ phase: 'Checking', snapshot: 's', answer: {} }, 'two', 'one', {}],
    [{ phase: 'Serving', snapshot: 's' }, 'two', 'two', {}],
    [{ phase: 'Releasing' }, 'two', 'two', { one: 'release' }],
    [{ phase: 'Releasing' }, 'one', 'one', { two: 'release' }],
  ])('gives the other seed its duty: %j, wanted in %s', (move, wanted, holder, duties) => {
    const shoot = shootIn(wanted, holder, move);
    expect(
      Object.fromEntries(['one', 'two', 'three'].map((seed) => [seed, moveDutyOf(shoot, seed)])),
    ).toEqual(duties);
  });
});

test('both seeds need a store and the same Pawl', () => {
  const seed = (
    name: string,
    version?: string,
    spec: object = { backup: { providerConfig: { bucket: 'b' }, secretRef: { name: 's' } } },
  ) => ({
    ...seedOf(spec, { name }),
    status: { gardener: { version } },
  });
  expect(seedsProblem(seed('one', '2'), seed('two', '2'))).toBeUndefined();
  expect(seedsProblem(seed('one', '2', {}), seed('two', '2'))).toContain('Seed one has no spec.backup');
  expect(seedsProblem(seed('one', '2'), seed('two'))).toContain('no Pawl has ever run');
  expect(seedsProblem(seed('one', '2'), seed('two', '3'))).toContain('runs Pawl 3');
});

test('a shoot must keep its addresses, except for a bare load balancer', () => {
  const at = (name: string, url: string) => [{ name, url }];
  expect(addressProblem(at('unmanaged', 'a'), at('unmanaged', 'b'))).toBeUndefined();
  expect(addressProblem(at('internal', 'a'), at('internal', 'b'))).toContain('from a to b');
  expect(addressProblem(at('internal', 'a'), at('unmanaged', 'b'))).toContain('from a to nothing');
});

test.each`
  request             | type           | state          | migrated | wantsState | restore
  ${undefined}        | ${'Reconcile'} | ${'Succeeded'} | ${false} | ${false}   | ${false}
  ${'migrate'}        | ${'Reconcile'} | ${'Succeeded'} | ${false} | ${false}   | ${true}
  ${undefined}        | ${'Migrate'}   | ${'Succeeded'} | ${true}  | ${true}    | ${true}
  ${'restore'}        | ${'Migrate'}   | ${'Succeeded'} | ${false} | ${false}   | ${true}
  ${'wait-for-state'} | ${undefined}   | ${undefined}   | ${true}  | ${true}    | ${true}
  ${undefined}        | ${'Restore'}   | ${'Error'}     | ${false} | ${false}   | ${true}
  ${undefined}        | ${'Restore'}   | ${'Succeeded'} | ${false} | ${false}   | ${false}
`('an extension object asked to $request after $type $state', ({ request, type, state, ...row }) => {
  const object = {
    metadata: { annotations: { 'gardener.cloud/operation': request } },
    status: { lastOperation: type && { type, state } },
  };
  expect([isMigrated(object), needsState(object), needsRestore(object)]).toEqual([
    row.migrated,
    row.wantsState,
    row.restore,
  ]);
});
