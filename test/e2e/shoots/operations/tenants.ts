import { X509Certificate } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { parseYaml } from '../../../../src/lib/kube/yaml.js';
import { kymaKinds } from '../../../../src/operations/kyma/rules/names.js';
import { disruptionBudgetKind } from '../../../../src/operations/shoot/rules/control-plane/disruption-budgets.js';
import { networkPolicyKind } from '../../../../src/operations/shoot/rules/control-plane/network-policies.js';
import { extensionKinds } from '../../../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { addKyma } from '../../../../src/sandbox/kymas.js';
import { shootFaults } from '../../../../src/sandbox/shoots/index.js';
import { eventually } from '../../../support/index.js';
import { asTest, windowIn, withWorkers } from '../../../support/shoots.js';
import { detailsBecome, garden, kymaLabel, ordered, seed, shootNamed, world } from './stage.js';

const home = 'garden-local';
const seedId = idOf(gardenKinds.Seed, 'local');
const projectId = idOf(gardenKinds.Project, 'local');
const editSeed = (spec: object) => garden.patch(seedId, { spec }, asTest);
const kubectlAs = (user: string, ...args: string[]) =>
  world.kubectl(world.runtimes[0], [`--as=${user}`, '-n', home, ...args]);
const refusalSays = (text: string) => ({
  status: { lastOperation: { state: 'Error', description: expect.stringContaining(text) } },
});

/** They leave the shoot `placed`, with workers and the Kyma label `others`, to the cases that follow. */
export function placementCases() {
  test('a Shoot waits, untouched, until its Seed fits', async () => {
    await editSeed({ taints: [{ key: 'reserved' }], settings: { scheduling: { visible: false } } });
    await addKyma(garden, 'others', { labels: { 'operator.kyma-project.io/skip-reconciliation': 'true' } });
    const shoot = shootNamed('placed');
    await shoot.tellSeed({ [shootFaults.pretend]: 'true' });
    await shoot.create(withWorkers, {}, { [kymaLabel]: 'others' });
    const { metadata, spec } = await shoot.until(
      refusalSays('it is not visible for scheduling; the shoot does not tolerate its taint reserved'),
    );
    expect([metadata.finalizers, spec.seedName, spec.networking.services]).toEqual([
      undefined,
      undefined,
      undefined,
    ]);

    await shoot.patch({ spec: { seedName: 'local' } });
    await shoot.until(refusalSays('does not fit: the shoot does not tolerate'));
    await shoot.patch({ spec: { tolerations: [{ key: 'reserved' }] } });
    await shoot.settled();
  });

  test('a running shoot outlasts a change of its Seed, but gets no promise that the Seed cannot keep', async () => {
    const shoot = shootNamed('placed');
    await editSeed({ taints: [{ key: 'later' }] });
    await shoot.patch({ spec: { accessRestrictions: [{ name: 'eu-only' }] } });
    await shoot.until(refusalSays('does not fit: it does not offer the access restriction eu-only'));
    const provider = { workersSettings: { sshAccess: { enabled: false } } };
    await shoot.patch({ spec: { accessRestrictions: null, provider } });
    await shoot.settled();
    await editSeed({ taints: null, settings: null });
  });
}

async function levelOfKubeconfigFor(user: string) {
  const [kubeconfig] = parseYaml(world.runtimes[0].kubeconfig);
  const { stdout: token } = await world.kubectl(world.runtimes[0], ['-n', home, 'create', 'token', user]);
  kubeconfig.users[0].user = { token: token.trim() };
  const path = join(world.dir, `${user}.kubeconfig`);
  await writeFile(path, JSON.stringify(kubeconfig));
  const { stdout, stderr } = await world.pawl(['kubeconfig', `shoot/${home}/placed`], {
    env: { KUBECONFIG: path },
  });
  if (!stdout) return stderr;
  const certificate = Buffer.from(parseYaml(stdout)[0].users[0].user['client-certificate-data'], 'base64');
  return new X509Certificate(certificate).subject;
}

export function tenantCases() {
  test('a shoot has NetworkPolicies and disruption budgets, and no SSH key once that is off', async () => {
    const shoot = shootNamed('placed');
    const namespace = shoot.technicalId;
    expect(await shoot.inSeed(networkPolicyKind, 'deny-all')).toBeDefined();
    await shoot.soon(async () => {
      const budgets = await seed.list(disruptionBudgetKind, { namespace });
      expect(budgets.map(({ status }) => [status.currentHealthy, status.disruptionsAllowed])).toEqual(
        Array(4).fill([1, 1]),
      );
    });
    for (const { metadata } of await seed.list(kinds.Pod, { namespace })) {
      const path = `/api/v1/namespaces/${namespace}/pods/${metadata.name}/eviction?dryRun=All`;
      const body = idOf({ apiVersion: 'policy/v1', kind: 'Eviction' }, metadata.name, namespace);
      expect(await seed.request({ method: 'POST', path, body })).toMatchObject({ status: 'Success' });
    }
    expect(await garden.get(idOf(kinds.Secret, 'placed.ssh-keypair', home))).toBeUndefined();
    for (const kind of [extensionKinds.Infrastructure, extensionKinds.Worker])
      expect((await shoot.inSeed(kind)).spec).not.toHaveProperty('sshPublicKey');
  });

  test('a label claims a Kyma only once the Kyma names the Shoot', async () => {
    const shoot = shootNamed('placed');
    const secret = idOf(kinds.Secret, 'kubeconfig-others', 'kcp-system');
    await detailsBecome(shoot, { kymaRefused: expect.stringContaining(`pawl.dev/runs-on=${home}/placed`) });
    expect(await garden.get(secret)).toBeUndefined();

    const annotations = { 'skr-domain': 'placed.local.external.local.gardener.cloud' };
    await garden.patch(idOf(kymaKinds.Kyma, 'others', 'kcp-system'), { metadata: { annotations } }, asTest);
    await shoot.soon(async () => expect(await garden.get(secret)).toBeDefined());
  });

  test("a Kyma's deletion waits while its shoot sleeps, and a Secret that is merely missing is an error", async () => {
    const id = idOf(kymaKinds.Kyma, 'dormant', 'kcp-system');
    const secret = idOf(kinds.Secret, 'dormant', 'kcp-system');
    const becomes = (state: string, text: string) =>
      eventually(async () => {
        const kyma = await garden.get(id);
        expect(kyma.status).toMatchObject({
          state,
          lastOperation: { operation: expect.stringContaining(text) },
        });
      });
    await addKyma(garden, 'dormant');
    await garden.patch(id, { metadata: { finalizers: ['operator.kyma-project.io/Kyma'] } }, asTest);
    await becomes('Error', 'access secret not found');

    const labels = { [kymaLabel]: 'dormant', 'pawl.dev/runtime-away': 'Hibernated' };
    await garden.apply({ ...secret, metadata: { ...secret.metadata, labels } }, asTest);
    await becomes('Warning', 'hibernated');
    await garden.delete(id);
    await becomes('Deleting', 'hibernated');
    const run = world.temporal.client.workflow.getHandle('kyma/kcp-system/dormant');
    await eventually(async () => expect((await run.describe()).status.name).toBe('COMPLETED'));

    await garden.delete(secret);
    await eventually(async () => expect(await garden.get(id)).toBeUndefined());
  });

  test("a Project's members get their roles, and lose them", async () => {
    const may = async (user: string, ...what: string[]) =>
      (await kubectlAs(user, 'auth', 'can-i', ...what)).stdout.trim() === 'yes';
    const user = (name: string, role: string) => ({ kind: 'User', name, role });
    const robot = { kind: 'ServiceAccount', name: 'robot', role: 'viewer' };
    await garden.apply(idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'robot', home), asTest);
    const members = [user('admin', 'admin'), user('viewer', 'viewer'), robot];
    const spec = { owner: { kind: 'User', name: 'owner' }, members, tolerations: { defaults: [] } };
    await garden.patch(projectId, { spec }, asTest);
    await eventually(async () => expect(await may('owner', 'patch', 'projects/local')).toBe(true));

    expect(await may('admin', 'create', 'shoots')).toBe(true);
    expect(await may('admin', 'update', 'shoots', '--subresource=status')).toBe(false);
    expect(await may('admin', 'patch', 'projects/local')).toBe(false);
    expect(await may('viewer', 'list', 'shoots')).toBe(true);
    expect(await may('viewer', 'get', 'secrets')).toBe(false);
    expect(await levelOfKubeconfigFor('robot')).toContain('O=gardener.cloud:project:viewers');

    const hidden = {
      provider: { type: 'local', region: 'local' },
      settings: { scheduling: { visible: false } },
    };
    await garden.apply({ ...idOf(gardenKinds.Seed, 'hidden'), spec: hidden }, asTest);
    const input = JSON.stringify({
      ...idOf(gardenKinds.Shoot, 'dry', home),
      spec: { cloudProfileName: 'local', region: 'local', provider: { type: 'local' }, seedName: 'hidden' },
    });
    const naming = ['--as=admin', 'create', '--dry-run=server', '-f', '-'];
    await eventually(async () =>
      expect((await world.kubectl(world.runtimes[0], naming, { input })).stderr).toContain('shoots/binding'),
    );

    const edit = (spec: object) =>
      kubectlAs('owner', 'patch', 'project/local', '--type=merge', '-p', JSON.stringify({ spec }));
    expect((await edit({ tolerations: { whitelist: [{ key: 'any' }] } })).stderr).toContain('takes the verb');
    expect(await edit({ members: [] })).toMatchObject({ code: 0 });
    await eventually(async () => expect(await may('viewer', 'get', 'projects/local')).toBe(false));
    expect(await may('viewer', 'list', 'shoots')).toBe(false);
    expect(await may('admin', 'create', 'shoots')).toBe(false);
    expect(await levelOfKubeconfigFor('robot')).toContain('may not create');
  });

  test('what a Shoot uses cannot be deleted until the Shoot has gone', async () => {
    const { spec } = await garden.get(idOf(gardenKinds.CloudProfile, 'local'));
    const own = [
      { ...idOf(gardenKinds.CloudProfile, 'brief'), spec },
      idOf(kinds.Secret, 'brief', home),
      { ...idOf(gardenKinds.SecretBinding, 'brief', home), secretRef: { name: 'brief' } },
    ];
    for (const object of own) await garden.apply(object, asTest);
    const shoot = shootNamed('brief');
    const uses = {
      cloudProfile: { name: 'brief' },
      credentialsBindingName: undefined,
      secretBindingName: 'brief',
    };
    await shoot.create({ ...withWorkers, ...uses, seedName: 'another' });
    const domain = idOf(kinds.Secret, 'internal-domain-internal-local-gardener-cloud', 'garden');
    for (const object of [...own, seedId, projectId, domain])
      await eventually(() => expect(garden.delete(object, { dryRun: true })).rejects.toThrow('in use'));

    await shoot.remove();
    for (const object of own) await eventually(async () => expect(await garden.delete(object)).toBe('gone'));
  });

  test('a sleeping shoot skips no minor version, by hand or by maintenance, and goes on once it has woken', async () => {
    const offer = (...versions: object[]) =>
      garden.apply(
        {
          ...idOf(gardenKinds.CloudProfile, 'minors'),
          spec: { type: 'local', regions: [{ name: 'local' }], kubernetes: { versions } },
        },
        asTest,
      );
    const upgrade = (version: string) => shoot.patch({ spec: { kubernetes: { version } } });
    await offer({ version: '1.32.1' }, { version: '1.33.1' }, { version: '1.34.1' });
    const shoot = await ordered('sleeper', {
      ...{
        cloudProfile: { name: 'minors' },
        kubernetes: { version: '1.32.1' },
        hibernation: { enabled: true },
      },
      maintenance: { timeWindow: windowIn(6) },
    });
    await shoot.settled();
    await upgrade('1.33.1');
    await shoot.settled();
    await expect(upgrade('1.34.1')).rejects.toThrow('the shoot last ran 1.32.1');

    await offer({ version: '1.34.1' });
    await shoot.request('maintain');
    expect((await shoot.settled()).spec.kubernetes.version).toBe('1.33.1');
    await shoot.hibernate(false);
    await shoot.settled();
    await shoot.request('maintain');
    await shoot.until({ spec: { kubernetes: { version: '1.34.1' } } });
  });
}
