import { expect, test } from 'vitest';
import { survey } from '../../../../src/activities/rollout/survey.js';
import { labels } from '../../../../src/operations/kyma/rules/names.js';
import { inputsFor } from '../../../../src/operations/rollout/rules/inputs.js';
import { contextOf, kymaOf, metaOf, templateOf } from '../kyma/fixtures.js';
import { admitted, canaryWave, everyone, manifestAt, policyOf, recordOf, track } from './fixtures.js';

const templates = ['1.0.0', '2.0.0'].map((version) => templateOf('app', version));
const inChannels = metaOf('app', { regular: '2.0.0', fast: '2.0.0' });
const canary = { name: 'kyma', labels: { tier: 'canary' } };

/** The record after one round over a fleet of one. */
async function surveyed(
  { meta = inChannels, channel = 'regular', spec = {}, record, retried },
  kyma,
  manifest,
) {
  const { catalog, settings } = contextOf([meta, ...templates]);
  const gate = { frozen: false, policies: [policyOf(spec)], rollouts: record ? [record] : [] };
  const fleet = {
    read: async () => ({ kymas: [kyma], manifests: [manifest] }),
    checkHealth: async (_track, members) => new Map(members.map(({ cluster }) => [cluster, {}])),
    pinOf: async ({ version }) => ({ source: { ref: `sha256:${version}` } }),
    flawOf: async () => undefined,
  };
  const rollout = inputsFor({ ...track, channel }, { gate, catalog });
  return (await survey({ settings }, rollout, fleet, { retried })).status;
}

const wasMandatory = { [labels.mandatory]: 'true' };

test.each([
  {
    why: 'a module that becomes mandatory goes in waves',
    meta: metaOf('app', undefined, { mandatory: { version: '2.0.0' } }),
    channel: 'mandatory',
    lastGood: '1.0.0',
  },
  { why: 'so does one that ceases to be', labelled: wasMandatory, lastGood: '1.0.0' },
  {
    why: 'but not in a channel that nobody asks for',
    labelled: wasMandatory,
    channel: 'fast',
    lastGood: '2.0.0',
  },
])('$why', async ({ labelled, lastGood, ...given }) => {
  const kyma = kymaOf({}, canary, { modules: [{ name: 'app', channel: 'regular' }] });
  const status = await surveyed(given, kyma, manifestAt('1.0.0', 'kyma', 'Ready', labelled));
  expect(status).toMatchObject({ target: '2.0.0', lastGood });
});

test.each([
  { why: 'a soak goes on from round to round', kept: true },
  { why: 'and through a retry', retried: true, kept: true },
  { why: 'an invalid policy starts it again', spec: { waves: [] }, kept: false },
])('$why', async ({ kept, ...given }) => {
  const soakingSince = new Date(Date.now() - 60_000).toISOString();
  const record = recordOf({ waves: [{ name: 'canary', soakingSince }] });
  const kyma = kymaOf({}, { ...canary, annotations: admitted({ at: soakingSince }) });
  const spec = { waves: [{ ...canaryWave, soak: '1h' }, everyone] };
  const { waves } = await surveyed({ spec, record, ...given }, kyma, manifestAt('2.0.0'));
  expect(waves[0].soakingSince === soakingSince).toBe(kept);
});

const halted = { state: 'Halted', message: '2.0.0 failed' };
const refusal = (why) => ({
  state: 'Halted',
  message: expect.stringMatching(`^[^;]*; [^;]*automatically, because ${why}$`),
});

test.each([
  {
    why: 'a halt is rolled back, in the name of the policy',
    want: {
      ...{ state: 'RollingBack', rejected: ['2.0.0'], lastGood: '1.0.0' },
      lastOrder: { verb: 'rollback', by: 'RolloutPolicy default', reason: '2.0.0 failed' },
    },
  },
  { why: 'but not unasked', spec: {}, want: halted },
  { why: 'nor a pause', status: { state: 'Paused' }, want: { state: 'Paused' } },
  {
    why: 'nor a first version',
    status: { previous: undefined, lastGood: undefined },
    want: refusal('there is no earlier .*'),
  },
  {
    why: 'nor one that had succeeded',
    status: { lastGood: '2.0.0' },
    want: refusal('the version had passed every wave'),
  },
  {
    why: 'nor a lost record',
    status: { message: 'the record of this rollout was lost' },
    want: refusal('nothing is known .*'),
  },
])('autoRollback: $why', async ({ spec = { autoRollback: true }, status, want }) => {
  const kyma = kymaOf({}, { ...canary, annotations: admitted() });
  const round = (stored) => surveyed({ spec, record: recordOf(stored) }, kyma, manifestAt('2.0.0'));
  const first = await round({ ...halted, ...status });
  expect(first).toMatchObject(want);
  expect(await round(first)).toEqual(first);
});
