// Which release a module gets, and what its state follows. The first cases judge the whole Kyma, so they
// run in order, and each leaves it Ready.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { labels } from '../../../src/operations/kyma/rules/names.js';
import { timestamp } from '../../../src/lib/kube/objects.js';
import { startRegistry } from '../../../src/sandbox/registry/index.js';
import { eventually } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import {
  addLegacyModule,
  becomes,
  dockerConfig,
  type Fleet,
  gone,
  label,
  pin,
  present,
  startFleet,
  successorOf,
  uidsOf,
  withSuccessor,
} from './fleet.js';

let fleet: Fleet;
let world, kcp, skr, kyma;

const window = (begin: string) => ({ begin, end: '2999-01-01T00:00:00Z' });

/** Windows are closed, except that the region `soon` has one from `begin` on. */
async function startPawl(begin: Date) {
  const path = join(world.dir, 'policy.json');
  const rules = [{ match: { region: '^soon$' }, windows: [window(timestamp(begin))] }];
  await writeFile(path, JSON.stringify({ rules, default: window('2998-01-01T00:00:00Z') }));
  await fleet.startPawl({ 'maintenance-policy-path': path });
}

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet());
  await startPawl(new Date());
  kyma = await fleet.addKyma('shared');
  await kyma.converges();
});
afterAll(() => world?.stop());

async function install(name, spec = {}) {
  await kyma.enable({ name, ...spec });
  return kyma.moduleBecomes(name, { state: 'Ready' });
}

const versionOf = async ({ configMap }) => (await skr.get(configMap)).data.version;

test.each([
  ['scenario 7', 'Deployment'],
  ['scenario 8', 'StatefulSet'],
])("%s: a module's state follows its %s, and not its custom resource", async (_scenario, kind) => {
  const [healthy, broken] = ['healthy', 'broken'].map((word) => `${word}-${kind.toLowerCase()}`);
  // With no variables no operator runs, so the resource's status is the test's to write.
  const objects = ({ deployment, objects }) => {
    deployment.kind = kind;
    delete deployment.spec.template.spec.containers[0].env;
    return objects;
  };
  const { sample } = await world.addModule({ name: healthy, objects });
  const bad = await world.addModule({ name: broken, objects, imageTag: 'broken', defaultCr: false });
  await install(healthy);
  await skr.patch(sample.defaultCr, { status: { state: 'Warning' } }, { ...asUser, subresource: 'status' });
  await kyma.converges();
  await eventually(async () => expect(await sweepNow(world)).toMatchObject({ probed: 1, signalled: 0 }));

  const unpin = await pin(skr, sample.defaultCr);
  await kyma.disable(healthy);
  await kyma.moduleBecomes(healthy, { state: 'Deleting' });

  await kyma.enable(broken);
  const message = expect.stringContaining(`manager is in error state: ${kind}`);
  await kyma.moduleBecomes(broken, { state: 'Error', message });
  await kyma.becomes('Error');
  expect((await kyma.manifest(broken)).status.state).toBe('Error');

  await Promise.all([unpin(), kyma.disable(broken)]);
  await gone(skr, ...sample.objects, ...bad.sample.objects);
  expect((await kyma.converges()).status.modules).toEqual([]);
});

test('scenario 14: a faster channel upgrades and prunes, and the way back is refused', async () => {
  const name = 'switching';
  const { sample } = await world.addModule({ name, defaultCr: false });
  await world.addModule({
    name,
    version: '2.0.0',
    channel: 'fast',
    objects: withSuccessor,
    defaultCr: false,
  });
  await install(name);

  await kyma.edit(() => ({ channel: 'fast' }));
  await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0', channel: 'fast' });
  expect(await present(skr, [sample.deployment, successorOf(sample)])).toEqual([
    'Deployment kyma-system/switching-manager-next',
  ]);
  expect((await kyma.converges()).status.activeChannel).toBe('fast');

  await kyma.edit(() => ({ channel: 'regular' }));
  await kyma.moduleBecomes(name, {
    ...{ state: 'Warning', version: '2.0.0', channel: 'fast' },
    message:
      'module template update not allowed: ignore channel skew (from fast to regular), ' +
      'as a higher version (2.0.0) of the module was previously installed',
  });
  await kyma.becomes('Warning');
  expect(await versionOf(sample)).toBe('2.0.0');

  await kyma.disable(name);
  await gone(skr, successorOf(sample));
  await kyma.converges();
});

test('scenario 28: a channel that names a missing version is an Error at once, and mends at once', async () => {
  const name = 'misled';
  const { sample } = await world.addModule({ name, defaultCr: false });
  await install(name);
  await kyma.converges();
  const uids = await uidsOf(skr, sample.objects);

  await world.releaseModule({ name, version: '9.9.9' });
  await kyma.moduleBecomes(name, {
    ...{ state: 'Error', version: '1.0.0' },
    message:
      'failed to get module template: ModuleTemplate.operator.kyma-project.io "misled-9.9.9" not found',
  });
  await kyma.becomes('Error');

  await world.releaseModule({ name, version: '1.0.0' });
  await kyma.converges();
  expect(await uidsOf(skr, sample.objects)).toEqual(uids);
});

test('scenario 29: a beta or internal module is refused, and uninstalled if it was there', async () => {
  const name = 'guarded';
  const { sample, template } = await world.addModule({
    name,
    labels: { [labels.beta]: 'true' },
    defaultCr: false,
  });
  await kyma.enable(name);
  await kyma.moduleBecomes(name, { state: 'Error', message: 'module template not allowed: beta module' });
  await kyma.becomes('Error');
  expect(await kyma.manifest(name)).toBeUndefined();

  await label(kcp, template, { [labels.beta]: null });
  await kyma.converges();
  const manifest = await kyma.manifest(name);

  await label(kcp, template, { [labels.internal]: 'true' });
  await Promise.all([gone(kcp, manifest), gone(skr, ...sample.objects)]);
  await kyma.moduleBecomes(name, { state: 'Error', message: 'module template not allowed: internal module' });
  await kyma.becomes('Error');
  await kyma.disable(name);
  await kyma.converges();
});

describe('maintenance windows', () => {
  const name = 'delicate';
  const release = (version) =>
    world.addModule({ name, version, defaultCr: false, templateSpec: { requiresDowntime: true } });
  const skipWindows = (skipMaintenanceWindows) =>
    kcp.patch(kyma.id, { spec: { skipMaintenanceWindows } }, asUser);
  const message = 'waiting for next maintenance window to update module version';

  test('scenario 31: a first installation waits for no window', async () => {
    await release('1.0.0');
    expect((await install(name)).maintenance).toBeFalsy();
    expect(await fleet.metric('lifecycle_mgr_maintenance_window_config_read_success')).toBe(1);
  });

  test('scenario 32: nor does an upgrade, if the Kyma skips windows', async () => {
    await skipWindows(true);
    await release('2.0.0');
    await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0' });
    await skipWindows(false);
  });

  test('scenario 30: any other upgrade with downtime waits, Ready, and happens when the window opens', async () => {
    const { sample } = await release('3.0.0');
    await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0', maintenance: true, message });
    await kyma.converges();
    expect(await versionOf(sample)).toBe('2.0.0');

    // Once the Kyma has its region, nothing changes but the time.
    const begin = new Date(timestamp(new Date(Date.now() + 15_000)));
    await startPawl(begin);
    await label(kcp, kyma.id, { [labels.region]: 'soon' });
    const entry = await kyma.moduleBecomes(name, { state: 'Ready', version: '3.0.0' });
    expect(entry.maintenance).toBeFalsy();
    const writes = (await fleet.runtime.writes()).filter(
      (write) => write.name === sample.configMap.metadata.name,
    );
    expect(writes.at(-1).at.getTime()).toBeGreaterThanOrEqual(begin.getTime());
  });
});

async function upgradesTo(name, sample, version) {
  await kyma.moduleBecomes(name, { state: 'Ready', version, channel: 'regular' });
  expect(await kyma.manifest(name)).toMatchObject({ spec: { version }, status: { state: 'Ready' } });
  expect(await skr.get(sample.deployment)).toBeUndefined();
  expect(await skr.get(successorOf(sample))).toMatchObject({ status: { readyReplicas: 1 } });
}

test.concurrent('scenario 15: a newer version in the channel replaces the Deployment', async () => {
  const name = 'advancing';
  const { sample } = await world.addModule({ name });
  await install(name);
  await world.addModule({ name, version: '1.1.0', objects: withSuccessor });
  await upgradesTo(name, sample, '1.1.0');
});

test.concurrent('scenario L4: so does a newer version inside a legacy template', async () => {
  const name = 'edited';
  const { sample } = await addLegacyModule(world, { name, version: 'v1.0.0' });
  expect(await install(name)).toMatchObject({ version: 'v1.0.0', fqdn: 'pawl.dev/module/edited' });
  await addLegacyModule(world, { name, version: 'v1.1.0', objects: withSuccessor });
  await upgradesTo(name, sample, 'v1.1.0');
});

test.concurrent('a legacy template may embed a v3alpha1 descriptor', async () => {
  const describedAs = ({ component: { name, version, repositoryContexts, resources } }) => ({
    ...{ apiVersion: 'ocm.software/v3alpha1', kind: 'ComponentVersion', repositoryContexts },
    metadata: { name, version },
    spec: { resources },
  });
  const { sample } = await addLegacyModule(world, { name: 'third', version: '3.0.0', describedAs });
  await install('third');
  expect(await versionOf(sample)).toBe('3.0.0');
});

test.concurrent(
  'oci-registry-cred in a legacy descriptor selects the Secret for its private registry',
  async () => {
    const name = 'private';
    const login = { username: 'reader', password: 'open-sesame' };
    const registry = await startRegistry({ auth: { type: 'token', ...login } });
    world.onStop(registry.stop);
    const matchLabels = { 'operator.kyma-project.io/oci-registry-cred': 'private' };
    const describedAs = (descriptor) => {
      descriptor.component.resources[0].labels = [{ name: 'oci-registry-cred', value: matchLabels }];
      return descriptor;
    };
    const publish = { credentials: login };
    await addLegacyModule(world, { name, version: '1.0.0', registryUrl: registry.url, describedAs, publish });

    await kyma.enable(name);
    await kyma.moduleBecomes(name, {
      state: 'Error',
      message: expect.stringContaining('no pull Secret has'),
    });
    await kcp.apply(dockerConfig('private', registry.host, login, matchLabels), asUser);
    await kyma.moduleBecomes(name, { state: 'Ready' });
    expect((await kyma.manifest(name)).spec.install.source).toMatchObject({
      repo: `${registry.url}/component-descriptors`,
      credSecretSelector: { matchLabels },
    });
  },
);

test.concurrent("scenario 42: a transferred component's images replace those in its manifest", async () => {
  const name = 'moved';
  const images = ['mirror.invalid/copy/moved:1.0.0', 'mirror.invalid/copy/helper:7'];
  const objects = ({ deployment, objects }) => {
    const pod = deployment.spec.template.spec;
    pod.containers[0].env.push({ name: 'HELPER', value: 'origin.invalid/helper:7' });
    pod.initContainers = [{ name: 'other', image: 'origin.invalid/helper:8' }];
    return objects;
  };
  const { sample } = await world.addModule({ name, objects, publish: { images, format: 'tar', gzip: true } });
  await install(name);
  expect((await kyma.manifest(name)).spec.localizedImages).toEqual(images);
  const { spec } = (await becomes(skr, sample.deployment)).spec.template;
  expect(spec.containers[0].image).toBe(images[0]);
  expect(spec.containers[0].env).toContainEqual({ name: 'HELPER', value: images[1] });
  expect(spec.initContainers[0].image).toBe('origin.invalid/helper:8');
});

test.concurrent('a module that the catalog does not know is a Warning, and harms no other', async () => {
  await kyma.enable('unknown');
  const message = 'no ModuleReleaseMeta found  for module "unknown" in namespace "kcp-system"';
  await kyma.moduleBecomes('unknown', { state: 'Warning', message });
  await eventually(async () => expect(await kyma.module('misled')).toMatchObject({ state: 'Ready' }));
  await kyma.disable('unknown');
  await kyma.moduleGoes('unknown');
});
