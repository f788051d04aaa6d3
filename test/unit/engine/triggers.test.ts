import { expect, test } from 'vitest';
import { OwedSignals } from '../../../src/engine/dispatcher/owed.js';
import { editOf, withWriters } from '../../../src/engine/edits.js';
import { describeChange, withVersions } from '../../../src/engine/triggers.js';

const keda = (from, to) => ({ module: 'keda', from, to });

test.each([
  { why: 'an untouched module is no change', plans: [[keda('1', '1')]], want: [] },
  {
    why: 'a change that is planned again counts once',
    plans: [[keda('1', '2')], [keda('1', '2')]],
    want: ['keda 1 → 2'],
  },
  { why: 'one that was made stays', plans: [[keda('1', '2')], [keda('2', '2')]], want: ['keda 1 → 2'] },
  {
    why: 'one that was withdrawn before any write goes',
    plans: [[keda('1', '2')], [keda('1', '1')]],
    want: [],
  },
  {
    why: 'a newer release takes its place',
    plans: [[keda('1', '2')], [keda('1', '3')]],
    want: ['keda 1 → 3'],
  },
  {
    why: 'a rollback does not hide the upgrade',
    plans: [[keda('1', '2')], [keda('2', '1')], [keda('1', '1')]],
    want: ['keda 1 → 2', 'keda 2 → 1'],
  },
  { why: 'a removal stays once the module has gone', plans: [[keda('1')], []], want: ['keda 1 → none'] },
  { why: 'an install that never began goes', plans: [[keda(undefined, '1')], []], want: [] },
])('$why', ({ plans, want }) => {
  expect(plans.reduce(withVersions, []).map(describeChange)).toEqual(want);
});

const wrote = (manager, time, subresource?) => ({ manager, time, subresource, fieldsV1: {} });
const version = (spec, managedFields, metadata = {}) =>
  withWriters({ spec, metadata: { uid: 'u', managedFields, ...metadata } });
const before = version({ channel: 'regular', modules: [] }, [wrote('argocd', '1')]);

test.each([
  {
    why: 'an edit names its fields and their manager, but not who wrote the status',
    now: version({ channel: 'fast', modules: [] }, [
      wrote('argocd', '1'),
      wrote('kubectl-edit', '2'),
      wrote('pawl', '2', 'status'),
    ]),
    want: { reason: 'spec.channel edited', by: 'kubectl-edit' },
  },
  {
    why: 'a removal leaves no trace of its author',
    now: version({ channel: 'regular' }, [wrote('argocd', '1')]),
    want: { reason: 'spec.modules edited' },
  },
  {
    why: 'of two writers since, neither is named',
    now: version(before.spec, [wrote('argocd', '2'), wrote('helm', '2')], { labels: { a: 'b' } }),
    want: { reason: 'labels edited' },
  },
  {
    why: 'a deletion has no author',
    now: version(before.spec, [wrote('gc', '2')], { deletionTimestamp: '2' }),
    want: { reason: 'deleted' },
  },
  {
    why: "Pawl's own records are no edit",
    now: version(before.spec, [], { annotations: { 'pawl.dev/hold': '' } }),
    want: undefined,
  },
])('$why', ({ now, want }) => {
  expect(editOf(now, before)).toEqual(want);
});

const debts = {
  sweep: { trigger: { reason: 'sweep: drift' }, isBulk: true },
  catalog: { trigger: { reason: 'catalog', by: 'ci' }, isBulk: true },
  watcher: { trigger: { reason: 'watcher event' }, isBulk: false },
  edit: { trigger: { reason: 'edit', by: 'kubectl' }, isBulk: false },
};

test.each([
  ['catalog', 'sweep'],
  ['watcher', 'catalog'],
  ['edit', 'watcher'],
])('a signal that serves both names %s and not %s, in either order', (named, other) => {
  for (const order of [
    [named, other],
    [other, named],
  ]) {
    const owed = new OwedSignals();
    for (const name of order) owed.add('id', { ...debts[name], inputsOnly: name === named });
    expect(owed.take('id')).toEqual({ ...debts[named], inputsOnly: false });
  }
});
