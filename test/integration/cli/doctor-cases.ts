// Doctor's cases in the world of operations.servers.test.ts.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect, test } from 'vitest';
import { splitArguments } from '../../../src/cli/doctor/arguments.js';
import { examine } from '../../../src/cli/doctor/examine.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { writeTools } from '../../../src/sandbox/demo/welcome.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { eventually, run, type World } from '../../support/index.js';
import { inWorld, runCommand } from '../../support/in-process-cli.js';
import { lifecycleManagerRights } from '../../support/rights.js';

const asTest = { manager: 'test' };
const is = (status, detail) => ({ status, detail: expect.stringMatching(detail) });
const fails = (detail, fix) => ({ ...is('failed', detail), fix: expect.stringMatching(fix) });

const byName = (results) => Object.fromEntries(results.map((result) => [result.check, result]));

async function doctor(world: World, flags, env = {}) {
  const { options, runArgs } = splitArguments(flagsOf({ ...world.runFlags, ...flags }));
  return byName(await inWorld(world, env, () => examine(parseFlags(runArgs), options)));
}

async function applyAll(world: World, text) {
  for (const object of parseManifests(text)) await world.controlPlane.client.apply(object, asTest);
}

const grant = async (world: World, args) =>
  applyAll(world, (await runCommand(world, ['rights', ...args])).stdout);

/** Creates an account with no rights, and returns the path of its kubeconfig. */
async function newAccount(world: World, namespace, name) {
  const { client, kubeconfig } = world.controlPlane;
  await client.apply(idOf(kinds.Namespace, namespace), asTest);
  await client.apply(idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, name, namespace), asTest);
  const path = `/api/v1/namespaces/${namespace}/serviceaccounts/${name}/token`;
  const config = load(kubeconfig);
  config.users[0].user = {
    token: (await client.request({ method: 'POST', path, body: { spec: {} } })).status.token,
  };
  const file = join(world.dir, `${name}.kubeconfig`);
  await writeFile(file, dump(config));
  return file;
}

const schemalessCrd = (kind) => ({
  ...idOf(kinds.CustomResourceDefinition, `${kind.toLowerCase()}s.cert-manager.io`),
  spec: {
    ...{ group: 'cert-manager.io', scope: 'Namespaced', names: { kind, plural: `${kind.toLowerCase()}s` } },
    versions: [
      {
        ...{ name: 'v1', served: true, storage: true },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

export function doctorBeforePawl(getWorld: () => World, flags) {
  test('doctor names all that is wrong at once, each with its fix', async () => {
    const world = getWorld();
    const { client, kubeconfig } = world.controlPlane;
    await applyAll(world, await readFile(lifecycleManagerRights, 'utf8'));
    const crd = idOf(kinds.CustomResourceDefinition, 'configurationrevisions.pkg.crossplane.io');
    await client.delete(crd);
    await eventually(async () => expect(await client.get(crd)).toBeUndefined());
    const nobody = load(kubeconfig);
    nobody.users[0].user.as = 'nobody';
    await writeFile(join(world.dir, 'nobody.kubeconfig'), dump(nobody));
    world.registry.setAuth({ type: 'basic', username: 'someone', password: 'else' });

    const results = await doctor(world, {
      ...flags,
      ...{ 'self-signed-cert-key-size': 1, 'enable-packages': true, 'listener-address': '' },
      ...{ 'enable-shoots': true, 'seed-kubeconfig': join(world.dir, 'nobody.kubeconfig') },
      'service-account': 'kcp-system/pawl',
    });
    world.registry.setAuth(undefined);
    expect(results).toMatchObject({
      Flags: fails(/key-size/, /pawl run/),
      Temporal: { status: 'ok' },
      'Search attributes': fails(/PawlState \(KEYWORD_LIST\) is missing/, /registers them/),
      Schedules: fails(/missing: pawl-sweep-watcher/, /start one/),
      Workers: fails(/no worker has polled pawl /, /pawl worker/),
      'Wait workers': fails(/no worker has polled pawl-waits/, /pawl worker/),
      Lease: fails(/nobody holds/, /pawl starter/),
      CRDs: fails(/not served: ConfigurationRevision/, /pawl install/),
      Rights: fails(
        /kcp-system:pawl may not .*shoots/,
        /pawl rights --service-account kcp-system\/pawl -- .*--enable-shoots=true/,
      ),
      'Seed rights': fails(/may not .*namespaces/, /pawl rights .* --seed /),
      Gateway: fails(/Gateway kcp-system\/klm-watcher does not exist/, /./),
      Issuer: fails(/there is no CA/, /--kind ca/),
      Registry: fails(/denied/, /--oci-registry-cred-secret/),
    });
  });

  test("doctor finds Lifecycle Manager's rights enough, short of rollouts and wirings", async () => {
    const given = { 'service-account': 'kcp-system/pawl', 'listener-address': '' };
    const { Rights } = await doctor(getWorld(), {
      ...flags,
      ...given,
      'cert-management': 'cert-manager.io/v1',
    });
    expect(Rights).toMatchObject(is('warning', /has what is required, but may not \S+ rollouts/));
  });

  test("doctor's advice, run as it is printed, gives the calling account all its rights", async () => {
    const world = getWorld();
    const given = {
      ...flags,
      kubeconfig: await newAccount(world, 'elsewhere', 'manager'),
      ...{ 'enable-shoots': true, 'is-kyma-managed': false, 'leader-election-namespace': 'default' },
    };
    const { Rights } = await doctor(world, given);
    expect(Rights).toMatchObject(fails(/may not/, /--service-account elsewhere\/manager -- /));
    await writeTools(world, []);
    const env = { PATH: `${join(world.dir, 'tools')}:${process.env.PATH}`, HOME: world.dir };
    expect(await run('sh', ['-c', Rights.fix.split('with: ')[1]], { env })).toMatchObject({
      code: 0,
      stderr: '',
    });
    await eventually(async () =>
      expect((await doctor(world, given)).Rights).toMatchObject(is('ok', /has all/)),
    );
  });
}

export function doctorWithPawl(getWorld: () => World, flags) {
  test.concurrent("doctor finds nothing wrong, through the sandbox's own command", async () => {
    const world = getWorld();
    await newAccount(world, 'kcp-system', 'printed');
    await grant(world, [
      '--service-account=kcp-system/printed',
      '--',
      ...flagsOf({ ...world.runFlags, ...flags }),
    ]);
    await writeTools(world, flagsOf(flags));
    const { code, stdout } = await run(join(world.dir, 'tools', 'pawl'), [
      'doctor',
      '--service-account',
      'kcp-system/printed',
    ]);
    expect(stdout.split('\n\n')[0].match(/^\S+/gm), stdout).toEqual(Array(16).fill('ok'));
    expect(code).toBe(0);
  });

  test.concurrent('without Temporal or the control plane, doctor still checks the registry', async () => {
    const world = getWorld();
    const env = { TEMPORAL_ADDRESS: `127.0.0.1:${await world.ports.any()}` };
    const args = flagsOf({ ...world.runFlags, ...flags, kubeconfig: 'absent' });
    const { code, stdout } = await world.pawl(['doctor', '-o', 'json', ...args], { env });
    expect(code).toBe(1);
    expect(byName(JSON.parse(stdout))).toMatchObject({
      Temporal: fails(/cannot reach Temporal/, /TEMPORAL_ADDRESS/),
      Workers: is('skipped', /because Temporal failed/),
      'Control plane': fails(/absent/, /KUBECONFIG/),
      Rights: is('skipped', /because Control plane failed/),
      Registry: fails(/answers; cannot read the catalog/, /control plane/),
    });
  });

  test('the read-only rights are enough for a plan', async () => {
    const world = getWorld();
    const kubeconfig = await newAccount(world, 'elsewhere', 'planner');
    const plan = () => runCommand(world, ['plan', 'kyma/kcp-system/healthy', '--kubeconfig', kubeconfig]);
    expect((await plan()).failure).toMatch(/forbidden/i);
    await grant(world, ['--service-account=elsewhere/planner', '--read-only']);
    await eventually(async () => expect((await plan()).failure).toBeUndefined());
  });

  test('with no flags, doctor fails nothing on a healthy installation', async () => {
    const { options } = splitArguments([]);
    const results = await inWorld(getWorld(), {}, () => examine(parseFlags([]), options));
    expect(results.filter(({ status }) => status === 'failed')).toEqual([]);
    expect(byName(results)).toMatchObject({ Workers: { status: 'ok' }, Lease: { status: 'ok' } });
  });

  test('a registry that hangs runs out of time', async () => {
    const world = getWorld();
    const cure = world.registry.fail('hang');
    expect(await doctor(world, { ...flags, 'check-timeout': '1s' }).finally(cure)).toMatchObject({
      Flags: { status: 'ok' },
      Registry: fails(/no answer within 1s/, /registry is up/),
    });
  });

  test('a mistyped namespace hides no check of the clusters', async () => {
    const world = getWorld();
    const { client, kubeconfigPath } = world.controlPlane;
    for (const kind of ['Certificate', 'Issuer']) await client.apply(schemalessCrd(kind), asTest);
    const issuer = idOf(
      { apiVersion: 'cert-manager.io/v1', kind: 'Issuer' },
      'klm-watcher-selfsigned',
      'istio-system',
    );
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    await eventually(() => client.apply({ ...issuer, status }, asTest));

    const given = {
      'cert-management': 'cert-manager.io/v1',
      ...{ 'enable-shoots': true, 'seed-name': 'seed', 'seed-kubeconfig': kubeconfigPath },
    };
    expect(await doctor(world, { ...flags, ...given }, { TEMPORAL_NAMESPACE: 'typo' })).toMatchObject({
      Temporal: { status: 'ok' },
      Namespace: fails(/no namespace typo/, /TEMPORAL_NAMESPACE/),
      Rights: is('ok', /^pawl has all/),
      'Seed rights': { status: 'ok' },
      Issuer: is('ok', /klm-watcher-selfsigned is ready; the CA is valid/),
    });
  });

  test('doctor finds a paused sweep, an absent issuer and a mistyped account', async () => {
    const world = getWorld();
    await world.temporal.client.schedule.getHandle('pawl-sweep-ca').pause();
    const given = { 'cert-management': 'cert.gardener.cloud/v1alpha1', 'service-account': 'kcp-system/typo' };
    expect(await doctor(world, { ...flags, ...given })).toMatchObject({
      Schedules: fails(/^paused: pawl-sweep-ca$/, /--unpause --schedule-id pawl-sweep-ca/),
      Issuer: fails(/does not serve Certificate/, /builtin/),
      Rights: fails(/typo does not exist/, /--service-account/),
    });
  });
}
