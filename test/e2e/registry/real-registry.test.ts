// Needs `docker-registry` on PATH: Debian's package of the CNCF Distribution registry.
import { mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RegistryModuleSources } from '../../../src/activities/kyma/sources/sources.js';
import { controlPlaneNamespace, kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { OciClient } from '../../../src/lib/oci/client.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { addModule } from '../../../src/sandbox/modules/catalog.js';
import { packageStream, publishPackage } from '../../../src/sandbox/packages/publish.js';
import { publishModule } from '../../../src/sandbox/registry/index.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  controllerName,
  metaObject,
  namespace,
  packageIn,
  sampleCrd,
} from '../../support/packages.js';
import { hasUpstream, upstream } from '../../support/upstream.js';

const credentials = { username: 'pawl', password: 'correct horse' };
const bcryptOfPassword = '$2b$04$S2xgGn4Qwbh1abZMT34os.tWSQBe0u1X5grty3bc.VMu4WlEFNzxy';

let world, client, host;
beforeAll(async () => {
  world = await startWorld({ standIns: ['packages'] });
  ({ client } = world.controlPlane);
  host = `127.0.0.1:${await world.ports.any()}`;
  const [passwords, config] = ['htpasswd', 'distribution.yaml'].map((name) => join(world.dir, name));
  await writeFile(passwords, `${credentials.username}:${bcryptOfPassword}\n`);
  const storage = { filesystem: { rootdirectory: join(world.dir, 'distribution') } };
  const auth = { htpasswd: { realm: 'test', path: passwords } };
  await writeFile(config, JSON.stringify({ version: '0.1', http: { addr: host }, storage, auth }));
  const registry = startChild({
    command: 'docker-registry',
    args: ['serve', config],
    env: { PATH: process.env.PATH },
    logFile: world.logFile('docker-registry'),
  });
  world.onStop(() => registry.stop());
  await registry.waitUntil(() =>
    fetch(`http://${host}/v2/`).then(
      ({ status }) => status === 401,
      () => false,
    ),
  );

  const flags = {
    'oci-registry-host': undefined,
    'oci-registry-cred-secret': 'modules',
    'modules-repository-subpath': 'kyma',
  };
  await (
    await world.startPawl({ flags })
  ).ready;
});
afterAll(() => world?.stop());

function saveLogin(name, secretNamespace, login, labels = undefined) {
  const data = secretData({ '.dockerconfigjson': JSON.stringify({ auths: { [host]: login } }) });
  return client.apply(
    { ...kinds.Secret, metadata: { name, namespace: secretNamespace, labels }, data },
    asUser,
  );
}

test.concurrent('a module installs once its Secret exists and holds the right password', async () => {
  const [runtime] = world.runtimes;
  const publish = { credentials, format: 'tar', gzip: true };
  const { sample, digest } = await addModule(client, `http://${host}/kyma`, { name: 'dns', publish });
  const kyma = await world.addKyma('customer', runtime, { modules: ['dns'] });
  const moduleShows = (status) =>
    eventually(async () => expect((await client.get(kyma)).status.modules).toMatchObject([status]));

  await moduleShows({
    state: 'Error',
    message: expect.stringContaining('Secret kcp-system/modules does not exist'),
  });
  await saveLogin('modules', controlPlaneNamespace, { ...credentials, password: 'outdated' });
  await moduleShows({
    state: 'Error',
    message: expect.stringMatching(/denied .* Secret kcp-system\/modules/),
  });
  await saveLogin('modules', controlPlaneNamespace, credentials);
  await moduleShows({ state: 'Ready', version: '1.0.0' });

  expect((await runtime.client.get(sample.configMap)).data.version).toBe('1.0.0');
  const manifest = await client.get((await client.get(kyma)).status.modules[0].manifest);
  expect(manifest.spec.install.source).toMatchObject({ repo: `${host}/kyma`, ref: digest, type: 'oci-dir' });
  const secrets = [credentials.password, btoa(`${credentials.username}:${credentials.password}`)];
  const histories = await world.histories('kyma/kcp-system/customer');
  expect(histories).not.toEqual([]);
  for (const { text } of histories) for (const secret of secrets) expect(text).not.toContain(secret);
});

test.concurrent("a legacy template's label selects its pull Secret", async () => {
  const manifest = packageStream([idOf(kinds.Namespace, 'legacy')]);
  const { descriptor } = await publishModule(`http://${host}`, {
    componentName: 'acme.test/old',
    version: 'v1.0.0',
    manifest,
    credentials,
  });
  descriptor.component.resources[0].labels = [{ name: 'oci-registry-cred', value: { pulls: 'old' } }];
  const sources = new RegistryModuleSources({
    client: new OciClient({ ambient: async () => [] }),
    controlPlane: client,
    registry: {},
  });
  const { source } = sources.describeLegacy({ spec: { descriptor } });

  await expect(sources.load(source)).rejects.toThrow('no pull Secret has the labels pulls=old');
  await saveLogin('legacy', 'default', credentials, { pulls: 'old' });
  expect(await sources.load(source)).toMatchObject([{ metadata: { name: 'legacy' } }]);
});

test.concurrent('a provider installs with its pull Secret', async () => {
  const provider = packageIn(world, 'private');
  const crd = sampleCrd('Thing', 'private.test');
  const stream = packageStream([metaObject('Provider', 'private'), crd]);
  const release = await publishPackage(`http://${host}`, 'acme/private:v1.0.0', stream, credentials);

  await provider.install(release);
  await provider.unhealthy('no credentials were sent');
  await provider.install(release, { packagePullSecrets: [{ name: 'pull' }] });
  await provider.unhealthy('pull Secret crossplane-system/pull does not exist');
  await saveLogin('pull', namespace, credentials);
  const { currentRevision } = (await provider.converged()).status;

  expect(currentRevision).toBe(`private-${release.digest.slice('sha256:'.length).slice(0, 12)}`);
  expect(controllerName(await client.get(crd))).toBe(currentRevision);
  expect((await provider.deployment(currentRevision)).spec.template.spec.imagePullSecrets).toEqual([
    { name: 'pull' },
  ]);
});

/** Runs `pawl module publish` with a Docker configuration of its own. */
async function publish(args, { password = credentials.password, input = undefined } = {}) {
  const dir = await mkdtemp(join(world.dir, 'docker-'));
  await writeFile(
    join(dir, 'config.json'),
    JSON.stringify({ auths: { [host]: { ...credentials, password } } }),
  );
  return world.pawl(['module', 'publish', '--registry', `${host}/kyma`, ...args], {
    input,
    env: { DOCKER_CONFIG: dir },
  });
}

test.concurrent(
  "a version is published once, and its release keeps the module's other channels",
  async () => {
    const config = ['-c', 'examples/module/module-config.yaml'];
    const apply = async ({ code, stdout: input, stderr }) => {
      expect(code, stderr).toBe(0);
      expect(await world.kubectl(world.controlPlane, ['apply', '-f', '-'], { input })).toMatchObject({
        code: 0,
        stderr: '',
      });
    };
    const denied = await publish(config, { password: 'outdated' });
    expect(denied).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringMatching(/cannot tell.*denied/),
    });
    expect(denied.stderr).not.toContain('outdated');
    await apply(await publish([...config, '--channel', 'regular,fast']));

    const input = await readFile('examples/module/manifests/crd.yaml', 'utf8');
    const other = ['-', '--name', 'example.com/module/hello', '--channel', 'fast', '--version'];
    expect(await publish([...other, '1.0.0'], { input })).toMatchObject({
      code: 1,
      stdout: '',
      stderr: expect.stringContaining('already published with other content'),
    });
    await saveLogin('author', controlPlaneNamespace, credentials);
    await apply(
      await publish([...other, '1.1.0', '--registry-secret', 'author'], { input, password: 'outdated' }),
    );

    const promoted = await publish([...config, '--channel', 'stable']);
    expect(promoted.stderr).toContain('already published, with the same content');
    await apply(promoted);
    const meta = await client.get(idOf(kymaKinds.ModuleReleaseMeta, 'hello', controlPlaneNamespace));
    expect(meta.spec.channels).toEqual([
      { channel: 'regular', version: '1.0.0' },
      { channel: 'fast', version: '1.1.0' },
      { channel: 'stable', version: '1.0.0' },
    ]);
  },
);

test.skipIf(!hasUpstream).concurrent.each([
  ['keda-manager', '1.12.1'],
  ['telemetry-manager', '1.69.0'],
])('the real %s is pulled as it was published, and the catalog takes it', async (name, version) => {
  const [manifest, cr] = ['yaml', 'cr.yaml'].map((end) => upstream(`kyma/modules/${name}-${version}.${end}`));
  const component = `kyma-project.io/module/${name}`;
  const { code, stdout, stderr } = await publish([
    manifest,
    '--default-cr',
    cr,
    '--name',
    component,
    '--version',
    version,
  ]);
  expect(code, stderr).toBe(0);
  await client.create(parseManifests(stdout)[0], { ...asUser, strict: true });

  await saveLogin(name, controlPlaneNamespace, credentials);
  const registry = { credentialSecret: name, subpath: 'kyma' };
  const sources = new RegistryModuleSources({ client: new OciClient(), controlPlane: client, registry });
  const { source, localizedImages } = await sources.describe(component, version);
  expect(localizedImages).toContain(`europe-docker.pkg.dev/kyma-project/prod/${name}:${version}`);
  expect(await sources.load(source)).toEqual(parseManifests(await readFile(manifest, 'utf8')));
});
