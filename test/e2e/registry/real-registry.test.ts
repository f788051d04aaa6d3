// Needs `docker-registry` on PATH: Debian's package of the CNCF Distribution registry.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { RegistryModuleSources } from '../../../src/activities/kyma/sources/sources.js';
import { controlPlaneNamespace } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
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
