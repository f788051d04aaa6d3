// Wirings whose backends stop, guard what mends them, mutate and convert. Pawl has only its printed rights.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds, secretText } from '../../../src/lib/kube/objects.js';
import { configurationFor, entryFor } from '../../../src/operations/webhook/rules/objects.js';
import { mutatingKind } from '../../../src/operations/webhook/rules/types.js';
import { sampleCrd } from '../../../src/sandbox/packages/samples.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { lifecycleManagerRights, pipeRights } from '../../support/rights.js';
import { backendFor } from './backend.js';
import { asTest, certificateIn, teamIn, underTraffic } from './team.js';

const names = ['stopping', 'stuck1', 'stuck2', 'pods1', 'pods2', 'converting', 'leaving'];
let world: World;
let client;
const teams = {};

const everything = { apiGroups: ['*'], apiVersions: ['*'], resources: ['*/*'], operations: ['*'] };
const covering = (...values) => ({
  rules: [{ ...everything, scope: 'Namespaced' }],
  namespaceSelector: { matchExpressions: [{ key: 'kubernetes.io/metadata.name', operator: 'In', values }] },
  failurePolicy: 'Fail',
  timeoutSeconds: 5,
});
const isGone = (id) => eventually(async () => expect(await client.get(id)).toBeUndefined());
const isRefused = (request) => eventually(() => expect(request()).rejects.toThrow('failed calling webhook'));
const says = (team, condition) =>
  eventually(async () =>
    expect((await client.get(team.ids.wiring)).status.conditions).toMatchObject([condition]),
  );
const atUrl = (team) => ({ service: undefined, url: team.backend.url });

/** Two wirings that cover each other, with no certificate that works and no exemption, as 0.1.0 left them. */
async function lockEachOtherOut(...pair) {
  const wirings = [];
  for (const team of pair) wirings.push(await team.wire({ ...atUrl(team), ...covering('stuck1', 'stuck2') }));
  for (const wiring of wirings)
    await client.create({ ...configurationFor(wiring), webhooks: [entryFor(wiring)] }, asTest);
  await isRefused(() =>
    client.patch(wirings[0], { spec: { timeoutSeconds: 4 } }, { ...asTest, dryRun: true }),
  );
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['webhooks'] });
  ({ client } = world.controlPlane);
  for (const name of names) {
    const team = await teamIn(world, name);
    teams[name] = { ...team, backend: backendFor(world, team) };
  }
  const kubectl = (...args) => world.kubectl(world.controlPlane, args);
  await kubectl('apply', '-f', lifecycleManagerRights);
  await pipeRights(world, [
    ...names.map((name) => `--wiring-namespace=${name}`),
    '--',
    '--enable-kcp-watcher=false',
  ]);
  const kubeconfig = load(world.controlPlane.kubeconfig);
  kubeconfig.users[0].user = {
    token: (await kubectl('create', 'token', 'pawl', '-n', 'kcp-system')).stdout.trim(),
  };
  const KUBECONFIG = join(world.dir, 'restricted.kubeconfig');
  await writeFile(KUBECONFIG, JSON.stringify(kubeconfig));

  await lockEachOtherOut(teams.stuck1, teams.stuck2);
  const flags = {
    ...{
      'enable-webhooks': false,
      'enable-kcp-watcher': false,
      'enable-packages': false,
      'enable-shoots': false,
    },
    'webhook-wiring-sync-period': '5s',
  };
  await (
    await world.startPawl({ flags, env: { KUBECONFIG } })
  ).ready;
});
afterAll(() => world?.stop());

describe.concurrent('wirings', () => {
  test('show a stopped backend, renew past it, and are freed by Ignore even with a bad spec', async () => {
    const team = teams.stopping;
    const spec = {
      ...atUrl(team),
      ...covering('stopping'),
      certificates: { duration: '1h', renewBefore: '59m50s' },
    };
    await team.backend.start();
    await team.wire(spec);
    await says(team, { status: 'True' });
    await team.isGuarded();

    team.backend.stop();
    await says(team, { status: 'False', message: expect.stringContaining('ECONNREFUSED') });
    const { fingerprint } = certificateIn(await client.get(team.ids.serving));
    await eventually(async () =>
      expect(certificateIn(await client.get(team.ids.serving)).fingerprint).not.toBe(fingerprint),
    );
    await isRefused(() => client.create(idOf(kinds.Secret, 'other', 'stopping'), asTest));
    await team.backend.start();
    await says(team, { status: 'True' });

    team.backend.stop();
    await isRefused(team.request);
    await team.wire({ ...spec, failurePolicy: 'Ignore', certificates: { duration: 'never' } });
    await eventually(() => team.request());
    await says(team, { reason: 'InvalidSpec' });
    await client.delete(team.ids.wiring);
    await isGone(team.ids.serving);
  });

  test('that had locked each other out are mended', async () => {
    const pair = [teams.stuck1, teams.stuck2];
    for (const team of pair) await team.backend.start();
    for (const team of pair) await team.reaches('Ready');
    for (const team of pair) await team.isGuarded();

    // The label alone exempts nobody.
    const rules = [{ apiGroups: [''], resources: ['secrets'], verbs: ['create'] }];
    const rbac = (kind) => idOf({ apiVersion: 'rbac.authorization.k8s.io/v1', kind }, 'tenant', 'stuck1');
    await client.create({ ...rbac('Role'), rules }, asTest);
    const grant = { roleRef: { kind: 'Role', name: 'tenant' }, subjects: [{ kind: 'User', name: 'tenant' }] };
    await client.create({ ...rbac('RoleBinding'), ...grant }, asTest);
    teams.stuck2.backend.stop();
    const metadata = { name: 'labelled', namespace: 'stuck1', labels: { 'pawl.dev/wired': 'true' } };
    const input = JSON.stringify({ ...kinds.Secret, metadata });
    await eventually(async () => {
      const { stderr } = await world.kubectl(world.controlPlane, ['create', '--as=tenant', '-f', '-'], {
        input,
      });
      expect(stderr).toContain('failed calling webhook');
    });
  });

  test("that guard each other's pods let those start, and no others", async () => {
    const pair = [teams.pods1, teams.pods2];
    await Promise.all(pair.map((team) => team.start()));
    for (const team of pair) await team.wire(covering('pods1', 'pods2'));
    for (const team of pair) await team.reaches('Ready');
    const scale = (team, replicas) =>
      eventually(() =>
        client.patch(team.ids.deployment, { spec: { replicas } }, { ...asTest, subresource: 'scale' }),
      );
    for (const team of pair) await scale(team, 0);
    for (const team of pair)
      await says(team, { status: 'False', message: expect.stringContaining('no pod') });
    const pod = { ...idOf(kinds.Pod, 'other', 'pods1'), spec: { containers: [{ name: 'c', image: 'any' }] } };
    await isRefused(() => client.create(pod, { ...asTest, dryRun: true }));

    for (const team of pair) await scale(team, 1);
    for (const team of pair) await team.reaches('Ready');
    for (const team of pair) await team.isGuarded();
  });

  /** A CRD with two versions and one stored object, and how to read that through a conversion. */
  async function versionedKind(group) {
    const crd = sampleCrd('Widget', group, ['v1', 'v2']);
    await client.create({ ...crd, metadata: { ...crd.metadata, labels: { group } } }, asTest);
    const at = (version) => idOf({ apiVersion: `${group}/${version}`, kind: 'Widget' }, 'stored');
    await eventually(() => client.apply(at('v1'), asTest));
    const converts = async () => expect((await client.get(at('v2'))).convertedTo).toBe(`${group}/v2`);
    return { crd, converts, conversion: { customResourceDefinitions: [crd.metadata.name] } };
  }

  test('mutate and convert through a change of CA, and outlive their deletion while a CRD needs them', async () => {
    const team = teams.converting;
    const { crd, converts, conversion } = await versionedKind('converting.test');
    const { rules, namespaceSelector } = team.spec;
    await team.backend.start();
    await team.wire({
      ...{ ...atUrl(team), conversion },
      mutating: { rules, namespaceSelector, failurePolicy: 'Fail' },
      certificates: { caDuration: '1h', renewBefore: '59m45s', trustDelay: '4s' },
    });
    const works = async () => {
      expect((await team.request()).metadata.labels).toEqual({ mutated: 'yes' });
      await converts();
    };
    await team.isGuarded();
    await eventually(works);
    const signer = async () => secretText(await client.get(team.ids.serving), 'ca.crt');
    async function survivesRotation(request) {
      const traffic = await underTraffic(request, async (soFar) => {
        const before = await signer();
        await eventually(async () => expect(await signer()).not.toBe(before));
        const { requests } = soFar;
        await eventually(() => expect(soFar.requests).toBeGreaterThan(requests + 20));
      });
      expect(traffic.failures).toEqual([]);
    }
    await survivesRotation(works);

    await client.delete(team.ids.wiring, { propagation: 'Foreground' });
    await says(team, { message: expect.stringContaining('widgets.converting.test stays wired') });
    await isGone(team.ids.configuration);
    await isGone(idOf(mutatingKind, 'converting.mutator'));
    await survivesRotation(converts);

    await client.patch(crd, { spec: { versions: crd.spec.versions.slice(0, 1) } }, asTest);
    await isGone(team.ids.wiring);
    const { metadata, spec } = await client.get(crd);
    expect(spec.conversion).toEqual({ strategy: 'None' });
    expect(JSON.stringify([metadata.labels, metadata.annotations])).not.toContain('pawl.dev');
    expect(await client.get(team.ids.serving)).toBeUndefined();
  });

  test('mend a CRD that they guard, and keep one that leaves the spec until it converts otherwise', async () => {
    const team = teams.leaving;
    const { crd, converts, conversion } = await versionedKind('leaving.test');
    const guard = {
      ...atUrl(team),
      rules: [{ ...everything, resources: ['customresourcedefinitions'] }],
      objectSelector: { matchLabels: { group: 'leaving.test' } },
    };
    await team.backend.start();
    await team.start({
      ...atUrl(team),
      conversion,
      mutating: { rules: team.spec.rules, namespaceSelector: team.spec.namespaceSelector },
    });
    await team.wire({ ...guard, conversion });
    await isGone(idOf(mutatingKind, 'leaving.mutator'));
    await team.reaches('Ready');

    team.backend.stop();
    await client.patch(
      crd,
      {
        spec: {
          conversion: {
            webhook: {
              clientConfig: { caBundle: btoa(secretText(await client.get(team.ids.serving), 'tls.crt')) },
            },
          },
        },
      },
      asTest,
    );
    const trusted = secretText(await client.get(team.ids.authority), 'ca.crt');
    await eventually(async () =>
      expect(atob((await client.get(crd)).spec.conversion.webhook.clientConfig.caBundle)).toBe(trusted),
    );
    await team.backend.start();

    await team.wire(guard);
    expect((await team.reaches('Warning')).status.warnings).toEqual([expect.stringContaining('stays wired')]);
    await eventually(converts);
    await client.patch(crd, { spec: { conversion: { strategy: 'None', webhook: null } } }, asTest);
    await team.reaches('Ready');
    expect((await client.get(crd)).metadata.labels).toEqual({ group: 'leaving.test' });
    await expect(team.wire({ rules: undefined, conversion })).rejects.toThrow('no validating webhook');
  });
});
