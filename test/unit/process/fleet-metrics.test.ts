import { Registry } from 'prom-client';
import { expect, test } from 'vitest';
import { registerVersions } from '../../../src/operations/kyma/metrics.js';
import { slimManifest } from '../../../src/operations/kyma/rules/manifest-changes.js';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { registerRollouts } from '../../../src/operations/rollout/metrics.js';
import { kymaOf, manifestOf } from '../operations/kyma/fixtures.js';

const watched = (objects) => ({
  ...{ objects, current: true },
  all() {
    return this.objects;
  },
  isCurrent() {
    return this.current;
  },
});
const series = async (registry) =>
  (await registry.metrics()).split('\n').filter((line) => /^pawl/.test(line));

test("clusters are counted by version, with no series for a tenant's names or a version that has gone", async () => {
  const status = { modules: [{ name: 'made-up', state: 'Error' }] };
  const kymas = watched(['a', 'b'].map((name) => kymaOf({}, { name }, status)));
  const on = (name, version) =>
    slimManifest(manifestOf('keda', { version, labels: { [labels.kymaName]: name } }));
  const manifests = watched([on('a', '1.0.0'), on('b', '2.0.0'), on('deleted', '0.9.0')]);
  const registry = new Registry();
  registerVersions(registry, kymas, manifests);
  const line = (version, count) =>
    `pawl_module_clusters{module="keda",version="${version}",state="Ready"} ${count}`;
  expect(await series(registry)).toEqual([line('1.0.0', 1), line('2.0.0', 1)]);

  manifests.objects = [on('a', '2.0.0'), on('b', '2.0.0')];
  expect(await series(registry)).toEqual([line('2.0.0', 2)]);
  manifests.current = false;
  expect(await series(registry)).toEqual([]);
});

test("a rollout's waves add up, and a broken watch exports nothing", async () => {
  const wave = { name: 'rest', total: 10, ready: 4, updating: 2, failed: 1, deferred: 0 };
  const record = { metadata: { namespace: 'ns' }, spec: { module: 'keda', channel: 'fast' } };
  const status = { state: 'Progressing', target: '2.0.0', wave: 'rest', awaiting: 'Approval', waves: [wave] };
  const records = watched([{ ...record, status }, record]);
  const registry = new Registry();
  registerRollouts(registry, records);
  const own = 'object="rollout/ns/keda/fast",module="keda",channel="fast"';
  expect(await series(registry)).toEqual([
    `pawl_rollout_info{${own},version="2.0.0",state="Progressing",wave="rest",awaiting="Approval"} 1`,
    ...Object.entries({ ready: 4, updating: 2, failed: 1, deferred: 0, waiting: 3 }).map(
      ([state, count]) => `pawl_rollout_clusters{${own},wave="rest",state="${state}"} ${count}`,
    ),
  ]);
  records.current = false;
  expect(await series(registry)).toEqual([]);
});
