import { expect, test } from 'vitest';
import { admissionTrigger, backgroundOf, pinTrigger } from '../../../../src/operations/kyma/rules/changes.js';

const kymaWith = (annotations) => ({
  metadata: {
    namespace: 'kcp-system',
    annotations: Object.fromEntries(
      Object.entries(annotations).map(([key, value]) => [key, JSON.stringify(value)]),
    ),
  },
});

test.each([
  { why: 'its author wrote after the last run', time: '2030-01-01T00:00:09Z', by: 'kubectl-edit' },
  { why: 'a writer from before is not blamed', time: '2030-01-01T00:00:01Z', by: undefined },
])("a tenant's edit is named, and $why", ({ time, by }) => {
  const kyma = kymaWith({
    'pawl.dev/runtime-spec': { channel: 'regular', modules: [] },
    'pawl.dev/converged': { inputs: '', at: '2030-01-01T00:00:05.500Z' },
  });
  const managedFields = ['kyma-sync-context', 'kubectl-edit'].map((manager) => ({
    manager,
    time,
    fieldsV1: { 'f:spec': {} },
  }));
  const runtimeKyma = { metadata: { managedFields }, spec: { channel: 'fast' } };
  const { edit } = backgroundOf(
    { operation: 'Reconcile', modules: [] },
    { kyma, runtimeKyma, manifests: [] },
  );
  expect(edit).toEqual({ reason: "the runtime's Kyma: spec.channel edited", by });
});

test('a new admission names and links its rollout, and an old one names nothing', () => {
  const admission = {
    channel: 'fast',
    rollout: '',
    epoch: 0,
    wave: 'canary',
    version: '2.0.0',
    from: '1.0.0',
    at: '',
  };
  const admitted = kymaWith({ 'admission.pawl.dev/keda': admission });
  expect(admissionTrigger(admitted, kymaWith({}))).toEqual({
    reason: 'rollout of keda/fast to 2.0.0, wave canary',
    link: { label: 'Rollout', workflowId: 'rollout/kcp-system/keda/fast' },
  });
  expect(admissionTrigger(admitted, admitted)).toBeUndefined();
  for (const amendment of [{ suspended: true }, { extended: true }]) {
    const amended = kymaWith({ 'admission.pawl.dev/keda': { ...admission, ...amendment } });
    expect(admissionTrigger(amended, admitted).reason).toMatch(/^rollout keda\/fast \D+$/);
  }
});

const pin = { 'pin.pawl.dev/keda': { version: '1.0.0', by: 'ada', reason: 'audit' } };
const unpin = { 'pawl.dev/last-unpin': { by: 'bo', reason: 'done' } };

test.each([
  ['a pin', {}, pin, { reason: 'a pin of keda at 1.0.0: audit', by: 'ada' }],
  ['a pin that stands', pin, pin, undefined],
  ['an unpin', pin, unpin, { reason: 'an unpin of keda: done', by: 'bo' }],
  ['an unpin by hand, after an earlier one', { ...pin, ...unpin }, unpin, { reason: 'an unpin of keda' }],
])('the trigger of %s', (_what, before, now, want) => {
  expect(pinTrigger(kymaWith(now), kymaWith(before))).toEqual(want);
});
