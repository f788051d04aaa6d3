// Doctor's cases in the world of operations.servers.test.ts. A start is dear, so each breaks several things.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { expect, test } from 'vitest';
import { rbacFiles } from '../../src/cli/doctor/needed-rights.js';
import { idOf, kinds } from '../../src/domain/objects.js';
import { parseManifests } from '../../src/kube/yaml.js';
import { writeTools } from '../../src/sandbox/demo/welcome.js';
import { startRegistry } from '../../src/sandbox/registry/index.js';
import { flagsOf } from '../../src/sandbox/servers/server.js';
import { eventually, run, type World } from '../support/index.js';

const asTest = { manager: 'test' };
const is = (status, detail) => ({ status, detail: expect.stringMatching(detail) });
const fails = (detail, fix) => ({ ...is('failed', detail), fix: expect.stringMatching(fix) });

async function doctor(world: World, flags, env = {}) {
  const args = ['doctor', '-o', 'json', ...flagsOf({ ...world.runFlags, ...flags })];
  const { code, stdout } = await world.pawl(args, { env });
  return { code, ...Object.fromEntries(JSON.parse(stdout).map((result) => [result.check, result])) };
}

async function grant(world: World, file) {
  const objects = parseManifests(await readFile(new URL(`../../${file}`, import.meta.url), 'utf8'));
  for (const object of objects) await world.controlPlane.client.apply(object, asTest);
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
    await grant(world, rbacFiles.core);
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
      code: 1,
      Flags: fails(/key-size/, /pawl run/),
      Temporal: { status: 'ok' },
      'Search attributes': fails(/PawlState \(KEYWORD\) is missing/, /registers them/),
      Schedules: fails(/missing: pawl-sweep-watcher/, /start one/),
      Workers: fails(/no worker has polled pawl /, /pawl worker/),
      'Wait workers': fails(/no worker has polled pawl-waits/, /pawl worker/),
      Lease: fails(/nobody holds/, /pawl starter/),
      CRDs: fails(/not served: ConfigurationRevision/, /pawl install/),
      Rights: fails(/kcp-system:pawl may not .*shoots/, /shoots\.yaml and .*packages\.yaml/),
      'Seed rights': fails(/may not .*namespaces/, /pawl-seed/),
      Gateway: fails(/Gateway kcp-system\/klm-watcher does not exist/, /./),
      Issuer: fails(/there is no CA/, /--kind ca/),
      Registry: fails(/denied/, /--oci-registry-cred-secret/),
    });
  });
}

export function doctorWithPawl(getWorld: () => World, flags) {
  test.concurrent("doctor finds nothing wrong, through the sandbox's own command", async () => {
    const world = getWorld();
    await Promise.all([rbacFiles.rollouts, rbacFiles.wiring].map((file) => grant(world, file)));
    await writeTools(world, flagsOf(flags));
    const { code, stdout } = await run(join(world.dir, 'tools', 'pawl'), [
      'doctor',
      '--service-account',
      'kcp-system/pawl',
    ]);
    expect(stdout.split('\n\n')[0].match(/^\S+/gm), stdout).toEqual(Array(14).fill('ok'));
    expect(code).toBe(0);
  });

  test.concurrent('without Temporal or the control plane, doctor still checks the registry', async () => {
    const world = getWorld();
    const env = { TEMPORAL_ADDRESS: `127.0.0.1:${await world.ports.any()}` };
    expect(await doctor(world, { ...flags, kubeconfig: 'absent' }, env)).toMatchObject({
      code: 1,
      Temporal: fails(/cannot reach Temporal/, /TEMPORAL_ADDRESS/),
      Workers: is('skipped', /because Temporal failed/),
      'Control plane': fails(/absent/, /KUBECONFIG/),
      Rights: is('skipped', /because Control plane failed/),
      Registry: is('ok', /answers/),
    });
  });

  test.concurrent('a registry that hangs and a mistyped namespace hide no other check', async () => {
    const world = getWorld();
    const { client, kubeconfigPath } = world.controlPlane;
    const registry = await startRegistry();
    world.onStop(registry.stop);
    registry.fail('hang');
    for (const kind of ['Certificate', 'Issuer']) await client.apply(schemalessCrd(kind), asTest);
    const issuer = idOf(
      { apiVersion: 'cert-manager.io/v1', kind: 'Issuer' },
      'klm-watcher-selfsigned',
      'istio-system',
    );
    const status = { conditions: [{ type: 'Ready', status: 'True' }] };
    await eventually(() => client.apply({ ...issuer, status }, asTest));

    const given = {
      ...{
        'oci-registry-host': registry.url,
        'check-timeout': '9s',
        'cert-management': 'cert-manager.io/v1',
      },
      ...{ 'enable-shoots': true, 'seed-name': 'seed', 'seed-kubeconfig': kubeconfigPath },
    };
    expect(await doctor(world, { ...flags, ...given }, { TEMPORAL_NAMESPACE: 'typo' })).toMatchObject({
      code: 1,
      Temporal: { status: 'ok' },
      Namespace: fails(/no namespace typo/, /TEMPORAL_NAMESPACE/),
      Registry: fails(/no answer within 9s/, /registry is up/),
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
      code: 1,
      Schedules: fails(/^paused: pawl-sweep-ca$/, /--unpause --schedule-id pawl-sweep-ca/),
      Issuer: fails(/does not serve Certificate/, /builtin/),
      Rights: fails(/typo does not exist/, /--service-account/),
    });
  });
}
