import { describe, expect, test } from 'vitest';
import { previewApply } from '../../../../../src/cli/plan/objects.js';
import { accessFromText } from '../../../../../src/lib/kube/access.js';
import { applyInStages, checkAll, deleteInWaves } from '../../../../../src/lib/kube/apply/index.js';
import { bypassCondition, relaxedAnnotation } from '../../../../../src/lib/kube/apply/own-webhooks.js';
import { connect } from '../../../../../src/lib/kube/client.js';
import { eventually } from '../../../../support/index.js';
import {
  configMapOf,
  deploymentOf,
  namespaceOf,
  objectOf,
  widgetCrd,
  widgetOf,
} from '../../../../support/objects.js';
import { failureOf } from '../../../../support/stand-in-server.js';
import {
  client,
  clientConfig,
  imageIn,
  install,
  manager,
  rbac,
  refusedWhole,
  webhookOf,
  world,
} from './setup.js';

// One at a time: an API server can miss a change to one configuration while it takes in another.
describe('webhooks', () => {
  /** Installs v1 and waits until the API server has begun to call the webhook. */
  async function installBehind(webhook) {
    const namespace = webhook.metadata.name;
    await install([namespaceOf(namespace), deploymentOf(namespace, 'v1'), webhook]);
    await eventually(() =>
      failureOf(client.apply(deploymentOf(namespace, 'probe'), { manager, dryRun: true })),
    );
    return deploymentOf(namespace, 'v2');
  }

  async function expectAsShipped(webhook) {
    const live = await client.get(webhook);
    expect(live.webhooks).toMatchObject([{ failurePolicy: 'Fail', ...webhook.webhooks[0] }]);
    expect(live.webhooks[0].matchConditions).toEqual(webhook.webhooks[0].matchConditions);
    expect(live.metadata.annotations).toBeUndefined();
  }

  test.each([
    { name: 'dead', behaviour: 'dead', fields: {} },
    { name: 'mutating', behaviour: 'dead', fields: { kind: 'Mutating', failurePolicy: 'Fail' } },
    { name: 'hanging', behaviour: 'hang', fields: { timeoutSeconds: 1 } },
  ])(
    "the set's own $name webhook does not veto its fix, and ends as shipped",
    async ({ name, behaviour, fields }) => {
      const webhook = webhookOf(name, behaviour, fields);
      await install([await installBehind(webhook), webhook]);
      expect(await imageIn(name)).toBe('v2');
      await expectAsShipped(webhook);
    },
  );

  test('a bypass that has no effect is written again', async () => {
    const webhook = webhookOf('missed', 'dead');
    const fix = await installBehind(webhook);
    let undone = false;
    async function send(object, options) {
      const [live] = (await client.get(webhook)).webhooks;
      if (live.matchConditions && !undone) {
        await eventually(() => client.apply(fix, { manager, dryRun: true }));
        await client.patch(webhook, { webhooks: [{ ...live, matchConditions: undefined }] }, { manager });
        await eventually(() => failureOf(client.apply(fix, { manager, dryRun: true })));
        undone = true;
      }
      return client.apply(object, options);
    }
    await install([fix], { ownWebhooks: [webhook], send });
    expect([undone, await imageIn('missed')]).toEqual([true, 'v2']);
    await expectAsShipped(webhook);
  });

  test("a dead webhook vetoes unless it is named as the previous release's", async () => {
    const webhook = webhookOf('previous', 'dead');
    const fix = await installBehind(webhook);
    const error = await failureOf(install([fix]));
    expect([error.errorClass, error.message]).toEqual([
      'Refused',
      expect.stringContaining('previous.example.com'),
    ]);
    await install([fix], { ownWebhooks: [webhook] });
    expect(await imageIn('previous')).toBe('v2');
    await expectAsShipped(webhook);
  });

  test("a denial by the set's own webhook stands", async () => {
    const webhook = webhookOf('denying', 'deny');
    const next = [await installBehind(webhook), webhook];
    for (const attempt of [checkAll, applyInStages]) {
      expect((await failureOf(attempt(client, next, { manager }))).message).toMatch(
        /^1 object refused.*not today/,
      );
    }
    expect(await imageIn('denying')).toBe('v1');
  });

  test('a run that dies leaves the webhook in force for everyone else, and the next restores it', async () => {
    const webhook = webhookOf('crash', 'dead', {
      matchConditions: [{ name: 'shipped', expression: 'true' }],
    });
    const next = [await installBehind(webhook), webhook];
    const death = new AbortController();
    const dying = connect(accessFromText(world.controlPlane.kubeconfig), {
      signal: () => death.signal,
      observe: ({ method, code }) => method === 'PATCH' && code === 200 && death.abort(new Error('died')),
    });
    await failureOf(applyInStages(dying, next, { manager, checked: true }));
    await dying.close();
    expect((await client.get(webhook)).webhooks).toMatchObject([
      { failurePolicy: 'Fail', matchConditions: [{ name: 'shipped' }, { name: bypassCondition }] },
    ]);
    await eventually(() => client.apply(next[0], { manager, dryRun: true }));

    await install([
      objectOf(`${rbac}/v1`, 'RoleBinding', 'tenant', 'crash', {
        roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'cluster-admin' },
        subjects: [{ apiGroup: rbac, kind: 'User', name: 'tenant' }],
      }),
    ]);
    const kubectl = async (...args) =>
      (await world.kubectl(world.controlPlane, ['-n', 'crash', ...args])).stderr;
    const label = ['label', 'deployment/manager', 'a=b'];
    for (const args of [
      label,
      [...label, '--as=tenant', `--field-manager=${manager}`],
      ['delete', 'deployment/manager'],
    ])
      await eventually(async () => expect(await kubectl(...args)).toContain('failed calling webhook'));

    await install(next);
    expect(await imageIn('crash')).toBe('v2');
    await expectAsShipped(webhook);
  });

  test('a webhook that an earlier Pawl left at Ignore is restored', async () => {
    const webhook = webhookOf('relaxed', 'dead');
    await installBehind(webhook);
    const [live] = (await client.get(webhook)).webhooks;
    const metadata = { annotations: { [relaxedAnnotation]: live.name } };
    await client.patch(webhook, { metadata, webhooks: [{ ...live, failurePolicy: 'Ignore' }] }, { manager });
    await install([webhook]);
    await expectAsShipped(webhook);
  });

  test('a dead mutating webhook does not hide an invalid object until the writes have begun', async () => {
    const webhook = webhookOf('hidden', 'dead', { kind: 'Mutating' });
    await installBehind(webhook);
    const next = [configMapOf('new', 'hidden'), deploymentOf('hidden', 'v2', { replicas: -1 }), webhook];
    expect(await refusedWhole(next)).toContain('spec.replicas');
    await expectAsShipped(webhook);
  });

  test('a deletion passes a dead webhook only if it is named as our own', async () => {
    const webhook = webhookOf('removal', 'dead');
    const deployment = await installBehind(webhook);
    expect((await failureOf(deleteInWaves(client, [deployment]))).message).toContain(
      'failed calling webhook',
    );
    await deleteInWaves(client, [deployment], { ownWebhooks: [webhook], manager });
    expect(await client.get(deployment)).toBeUndefined();
    await expectAsShipped(webhook);
  });

  test('a preview leaves a dead webhook as it is', async () => {
    const webhook = webhookOf('preview', 'dead');
    const fix = await installBehind(webhook);
    const before = await client.get(webhook);
    expect(await previewApply(client, [fix, webhook], { manager })).toMatchObject([{ change: 'unchecked' }]);
    expect(await client.get(webhook)).toEqual(before);
  });

  test('a dead conversion webhook does not keep its own workload from being applied', async () => {
    const conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig('dead') },
    };
    const objects = [
      widgetCrd('convert.example.com', { versions: ['v2', 'v1'], spec: { conversion } }),
      namespaceOf('convert'),
      widgetOf('convert.example.com', 'one', { size: 1 }),
      deploymentOf('convert', 'v1'),
    ];
    expect((await failureOf(install(objects))).message).toContain('conversion webhook');
    expect(await imageIn('convert')).toBe('v1');
    await checkAll(client, objects, { manager });
  });
});
