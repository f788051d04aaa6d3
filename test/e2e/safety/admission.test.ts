// A write outlasts the admission webhooks of a real API server, under the default flags.
import { once } from 'node:events';
import { createServer } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { createRuntimes } from '../../../src/operations/kyma/runtimes.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { configMapOf, namespaceOf, objectOf } from '../../support/objects.js';
import { eventually, startWorld } from '../../support/index.js';

const asTest = { manager: 'test' };

test('writes and a deletion pass two silent webhooks that fail open, while reads go on', async () => {
  const world = await startWorld({ runtimes: 0, temporal: false, crds: 'none' });
  onTestFinished(() => world.stop());
  const { client, kubeconfig } = world.controlPlane;
  const calls = [];
  const silent = createServer((socket) => calls.push(socket.on('error', () => {})));
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void silent.close());

  await client.apply(namespaceOf('slow'), asTest);
  const old = await client.apply(configMapOf('old', 'slow'), asTest);
  // Mutating webhooks are called one after the other, each for 10 s by default.
  const webhooks = ['first', 'second'].map((name) => ({
    name: `${name}.example.com`,
    ...{ admissionReviewVersions: ['v1'], sideEffects: 'None', failurePolicy: 'Ignore' },
    clientConfig: { url: `https://127.0.0.1:${silent.address().port}/${name}` },
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'slow' } },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['*'] }],
  }));
  const kind = ['admissionregistration.k8s.io/v1', 'MutatingWebhookConfiguration'];
  await client.apply(objectOf(...kind, 'silent', undefined, { webhooks }), asTest);
  await eventually(async () => {
    const trial = { ...asTest, dryRun: true, timeoutMs: 1000 };
    await client.apply(configMapOf('trial', 'slow'), trial).catch(() => {});
    expect(calls).not.toEqual([]);
  });

  const runtimes = createRuntimes({ flags: parseFlags(['--in-kcp-mode']) });
  const secret = { metadata: {}, data: { config: btoa(kubeconfig) } };
  const { client: runtime } = await runtimes.open({ namespace: 'kcp-system', name: 'one' }, [secret]);
  const names = Array.from({ length: 20 }, (_, index) => `new-${index}`).sort();
  const startedAt = Date.now();
  const called = calls.length;
  const writes = [
    runtime.delete(old),
    ...names.map((name) => runtime.apply(configMapOf(name, 'slow'), asTest)),
  ];
  await eventually(() => expect(calls.length).toBeGreaterThan(called + 10));
  expect(await runtime.get(old)).toEqual(old);

  await Promise.all(writes);
  expect(Date.now() - startedAt, 'both webhooks were waited for').toBeGreaterThanOrEqual(20_000);
  const stored = await runtime.list(old, { namespace: 'slow' });
  expect(stored.map(({ metadata }) => metadata.name)).toEqual(names);
});
