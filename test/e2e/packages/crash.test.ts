import { afterAll, beforeAll, expect, test } from 'vitest';
import { kinds } from '../../../src/lib/kube/objects.js';
import { noSweep, startWorld } from '../../support/index.js';
import { controllerName, packageIn, sampleCrd } from '../../support/packages.js';

let world;
beforeAll(async () => (world = await startWorld({ runtimes: 0, standIns: ['packages'] })));
afterAll(() => world?.stop());

test('a worker killed halfway through 300 CRDs is followed by one that writes only the rest', async () => {
  const { client, writes } = world.controlPlane;
  const flags = { 'package-sweep-interval': noSweep };
  const [worker] = await Promise.all(
    ['worker', 'starter'].map((command) => world.startPawl({ command, flags })),
  );
  const provider = packageIn(world, 'big');
  const crds = Array.from({ length: 300 }, (_, index) =>
    sampleCrd(`Kind${index}x`, `group${index % 10}.big.test`),
  );
  const release = await provider.publish('v1', crds);

  const created = new Set();
  const watching = new AbortController();
  await client.watch(kinds.CustomResourceDefinition, {
    metadataOnly: true,
    signal: watching.signal,
    changed({ metadata }) {
      if (metadata.name.endsWith('.big.test') && created.add(metadata.name).size === 150)
        worker.signal('SIGKILL');
    },
  }).synced;
  await provider.install(release);
  await worker.exited;
  watching.abort();
  const listOwn = async () =>
    (await client.list(kinds.CustomResourceDefinition, { metadataOnly: true })).filter(
      (each) => controllerName(each) === release.revision,
    );
  expect((await listOwn()).length).toBeLessThan(300);
  expect(
    (await provider.revision(release.revision)).status.objectRefs,
    'the whole set was recorded first',
  ).toHaveLength(300);

  await world.startPawl({ command: 'worker', flags });
  await provider.converged(release.revision, 300_000);
  expect(await listOwn()).toHaveLength(300);
  const sent = (await writes()).filter(({ name }) => name?.endsWith('.big.test'));
  expect(
    sent.filter(({ dryRun }) => dryRun),
    'the check is not repeated',
  ).toHaveLength(300);
  const written = sent.filter(({ dryRun }) => !dryRun);
  expect(written.length, 'only the ten writes under way at the kill may be repeated').toBeLessThanOrEqual(
    310,
  );
  const accepted = written.filter(({ code }) => code < 300).map(({ name }) => name);
  expect(new Set(accepted).size, 'no CRD is written twice').toBe(accepted.length);

  const runs = await world.histories(provider.workflowId);
  expect(runs, 'the same run finished').toHaveLength(1);
  const [{ text, activities }] = runs;
  const establishing = activities.filter(({ name }) => name === 'establishOwnership');
  expect(establishing.filter(({ input }) => input[1].stage === 'check')).toHaveLength(1);
  expect(
    Math.max(...activities.map(({ input, result }) => JSON.stringify([input, result]).length)),
  ).toBeLessThan(4000);
  for (const content of ['big.test', 'openAPIV3Schema', 'PRIVATE KEY', btoa('-----BEGIN').slice(0, 12)]) {
    expect(text).not.toContain(content);
  }
}, 480_000);
