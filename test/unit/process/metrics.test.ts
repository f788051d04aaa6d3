import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { limitByKind } from '../../../src/engine/concurrency.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { createKymaCounters } from '../../../src/operations/kyma/klm-compat/counters.js';
import { kymaLabelsOf } from '../../../src/operations/kyma/klm-compat/labels.js';
import { registerKymaStates } from '../../../src/operations/kyma/klm-compat/states.js';

const kyma = (domain = 'shoot-a.example.com', instanceId = 'i-1') => ({
  metadata: {
    name: 'a',
    annotations: { 'skr-domain': domain },
    labels: { 'kyma-project.io/instance-id': instanceId },
  },
});
const valuesOf = async (registry, name) => (await registry.getSingleMetric(name).get()).values;

test.each([
  { why: 'a domain of two parts', object: kyma('example.com'), problem: 'skr-domain' },
  { why: 'no annotations', object: { metadata: { name: 'a' } }, problem: 'skr-domain' },
  { why: 'no instance ID', object: kyma(undefined, ''), problem: 'instance-id' },
])('a Kyma with $why has no series, and is told why', ({ object, problem }) => {
  expect(kymaLabelsOf(object)).toEqual({ problem: expect.stringContaining(problem) });
});

test('a slow pass and a failing purge have a series only while they last', async () => {
  const registry = new Registry();
  const counters = createKymaCounters(registry);
  counters.manifestPassTook('slow', 61);
  counters.manifestPassTook('quick', 59);
  counters.purgeFailed(kyma(), 'CleanupError');
  expect(await valuesOf(registry, 'reconcile_duration_seconds')).toEqual([
    { value: 61, labels: { manifest_name: 'slow' } },
  ]);
  expect(await valuesOf(registry, 'lifecycle_mgr_purgectrl_error')).toEqual([
    {
      value: 1,
      labels: { kyma_name: 'a', shoot: 'shoot-a', instance_id: 'i-1', err_reason: 'CleanupError' },
    },
  ]);

  counters.manifestPassTook('slow', 1);
  counters.purgeRecovered(kyma(), 'CleanupError');
  expect(await valuesOf(registry, 'reconcile_duration_seconds')).toEqual([]);
  expect(await valuesOf(registry, 'lifecycle_mgr_purgectrl_error')).toEqual([]);
});

const meta = (name, spec, metadata = {}) => ({ metadata: { name, ...metadata }, spec });
const template = (name, module, spec) =>
  meta(name, { mandatory: true, ...spec }, { labels: { 'operator.kyma-project.io/module-name': module } });
const mandatory = { mandatory: { version: '1.0.0' } };

test.each([
  { why: 'a mandatory release meta counts', metas: [meta('one', mandatory), meta('two', {})], count: 1 },
  {
    why: 'one being deleted does not',
    metas: [meta('one', mandatory, { deletionTimestamp: 'now' })],
    count: 0,
  },
  {
    why: "a legacy module's templates count once",
    templates: [template('v1', 'one', { channel: 'regular' }), template('v2', 'one', { channel: 'regular' })],
    count: 1,
  },
  {
    why: 'a template that its release meta left behind does not',
    templates: [template('one-1.0.0', 'one', { moduleName: 'one', version: '1.0.0' })],
    count: 0,
  },
])('mandatory modules: $why', async ({ metas = [], templates = [], count }) => {
  const registry = new Registry();
  const none = () => [];
  registerKymaStates(registry, {
    ...{ kymas: none, mandatoryManifests: none },
    ...{ releaseMetas: () => metas, templates: () => templates },
  });
  expect(await valuesOf(registry, 'lifecycle_mgr_mandatory_modules')).toMatchObject([{ value: count }]);
});

test("a given limit on Watchers bounds their activities and nobody else's", async () => {
  const interceptorFor = limitByKind(parseFlags(['--max-concurrent-watcher-reconciles=2']));
  let [running, most] = [0, 0];
  const activity = async () => {
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
  };
  const execute = () => interceptorFor({ info: { workflowType: 'watcher' } }).inbound.execute({}, activity);
  await Promise.all(Array.from({ length: 6 }, execute));
  expect(most).toBe(2);
  expect(interceptorFor({ info: { workflowType: 'kyma' } })).toEqual({});
});
