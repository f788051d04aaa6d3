// Needs micromamba, which fetches Cosign once.
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { PackageImages } from '../../../src/activities/packages/images.js';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { OciClient } from '../../../src/lib/oci/client.js';
import { parseReference } from '../../../src/lib/oci/reference.js';
import { imageConfigKind } from '../../../src/operations/packages/rules/image-configs.js';
import { revisionName, runtimeConfigKind } from '../../../src/operations/packages/rules/names.js';
import { packageStream, publishPackage } from '../../../src/sandbox/packages/publish.js';
import { startRegistry } from '../../../src/sandbox/registry/index.js';
import { pusherFor } from '../../../src/sandbox/registry/push.js';
import { eventually, startWorld } from '../../support/index.js';
import {
  asUser,
  existingAuthority,
  metaObject,
  namespace,
  packageIn,
  sampleCrd,
  withShippedRoles,
} from '../../support/packages.js';
import { startCosign } from './cosign.js';

let world, client, cosign, keys;
const oci = new OciClient({ ambient: async () => [] });
const saveSecret = (name, data) =>
  client.apply({ ...idOf(kinds.Secret, name, namespace), data: secretData(data) }, asUser);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, standIns: ['packages', existingAuthority] });
  ({ client } = world.controlPlane);
  cosign = await startCosign(world);
  keys = { ours: await cosign.newKey('ours'), theirs: await cosign.newKey('theirs') };
  await saveSecret('keys', { ...keys, ours: `\uFEFF${keys.ours.replaceAll('\n', '\r\n')}`, junk: 'junk' });
  const flags = {
    'package-sweep-interval': '3s',
    'enable-webhooks': false,
    'enable-webhook-wiring': false,
    'enable-kcp-watcher': false,
  };
  await (
    await world.startPawl({ flags, env: await withShippedRoles(world) })
  ).ready;
});
afterAll(() => world?.stop());

const byKey = (key, { name = 'keys', hashAlgorithm = 'sha256', ...more } = {}) => ({
  name: key,
  key: { hashAlgorithm, secretRef: { name, key } },
  ...more,
});
const keyless = { name: 'ci', keyless: { identities: [{ issuer: 'https://ci.test', subject: 'release' }] } };
const configure = (name, prefix, spec) =>
  client.apply({ ...idOf(imageConfigKind, name), spec: { matchImages: [{ prefix }], ...spec } }, asUser);
const demand = (name, ...authorities) =>
  configure(name, `${world.registry.host}/acme/${name}:`, {
    verification: { provider: 'Cosign', cosign: { authorities } },
  });
const crdOf = (name, kind = 'Thing') => sampleCrd(kind, `${name}.test`);
const publish = (name, tag = 'v1') => packageIn(world, name).publish(tag, [crdOf(name, `Thing${tag}`)]);
const podOf = async (pkg, { revision }) => (await pkg.deployment(revision)).spec.template.spec;

const imagesOn = (cluster) => new PackageImages({ client: oci, cluster, namespace });
const unpack = ({ image }, images = imagesOn(client)) =>
  images.contents({ metadata: { name: 'any' }, spec: { image } }, 'provider');
const refusal = (message) => ({ errorClass: 'Unverified', message: expect.stringContaining(message) });

describe.concurrent.each([
  { format: 'older', suffix: '.sig' },
  { format: 'bundle', suffix: '' },
])('in the $format format', ({ format, suffix }) => {
  test('a signature counts only for its key and its digest', async () => {
    const name = `signed-${format}`;
    const [v1, v2] = [await publish(name), await publish(name, 'v2')];
    await demand(name, keyless, byKey('ours'));
    await expect(unpack(v1)).rejects.toMatchObject(refusal('"ours": the image is not signed'));
    await cosign.sign(v1, 'theirs', format);
    await expect(unpack(v1)).rejects.toMatchObject(refusal('its key has made no signature'));
    await cosign.sign(v1, 'ours', format);
    expect((await unpack(v1)).objects).toHaveLength(1);

    const tagOf = ({ digest }) => digest.replace(':', '-') + suffix;
    const { content } = await oci.manifest({ ...parseReference(v1.image), tag: tagOf(v1) });
    await pusherFor(world.registry.url, `acme/${name}`).manifest(JSON.parse(content), tagOf(v2));
    await expect(unpack(v2)).rejects.toMatchObject(refusal('its key has made no signature for this digest'));

    await demand(name, byKey('ours', { hashAlgorithm: 'sha512' }));
    await expect(unpack(v1)).rejects.toMatchObject(refusal('its key has made no signature'));
  });

  test('an attestation counts only for its type, and is no signature', async () => {
    const name = `attested-${format}`;
    const release = await publish(name);
    const attested = (predicateType) => byKey('ours', { attestations: [{ name: 'a', predicateType }] });
    await cosign.attest(release, 'ours', format, 'custom');
    await demand(name, attested('custom'));
    expect((await unpack(release)).objects).toHaveLength(1);
    await demand(name, attested('spdx'));
    await expect(unpack(release)).rejects.toMatchObject(refusal('no attestation of the type spdx'));
    await demand(name, byKey('ours'));
    await expect(unpack(release)).rejects.toMatchObject({ errorClass: 'Unverified' });
  });
});

describe.concurrent('ImageConfigs', () => {
  test('block what Pawl cannot check, even if it is signed and cached', async () => {
    const release = await publish('unchecked');
    await cosign.sign(release, 'ours', 'older');
    const images = imagesOn(client);
    await unpack(release, images);
    for (const [authority, reason] of [
      [keyless, 'Pawl cannot check keyless signatures'],
      [{ ...keyless, ...byKey('ours') }, 'Pawl cannot check keyless signatures'],
      [{ name: 'empty' }, 'it names no key'],
      [byKey('ours', { name: 'absent' }), 'key ours of Secret absent does not exist'],
      [byKey('junk'), 'is not an ECDSA or RSA public key'],
      [byKey('ours', { hashAlgorithm: 'sha224' }), 'cannot check the hashAlgorithm "sha224"'],
    ]) {
      await demand('unchecked', authority);
      await expect(unpack(release, images)).rejects.toMatchObject(refusal(reason));
    }
    await demand('unchecked', byKey('ours', { ctlog: {} }));
    await expect(unpack(release, images)).rejects.toMatchObject({ errorClass: 'InvalidImageConfig' });

    await demand('unchecked', byKey('ours'));
    const cure = world.registry.fail('error', 'unchecked/manifests/sha256-');
    await expect(unpack(release, images)).rejects.toMatchObject({ errorClass: 'RegistryError' });
    cure();
    await unpack(release, images);
  });

  test('that cannot be read block every image', async () => {
    const create = (what) => world.kubectl(world.controlPlane, ['create', what, 'nobody', '-n', namespace]);
    await create('serviceaccount');
    const { stdout } = await create('token');
    const kubeconfig = load(world.controlPlane.kubeconfig);
    kubeconfig.users[0].user = { token: stdout.trim() };
    const cluster = connect(accessFromText(JSON.stringify(kubeconfig)));
    world.onStop(() => cluster.close());
    await expect(unpack(await publish('unread'), imagesOn(cluster))).rejects.toMatchObject({
      errorClass: 'Forbidden',
    });
  });

  test('keep an unsigned provider out, run the signed digest, and follow a change of key', async () => {
    const pkg = packageIn(world, 'guarded');
    const release = await publish('guarded');
    await saveSecret('guarded', { pub: keys.ours });
    await demand('guarded', byKey('pub', { name: 'guarded' }));
    await pkg.install(release);
    await pkg.unhealthy('the image is not signed');
    expect(await client.get(crdOf('guarded', 'Thingv1'))).toBeUndefined();
    expect(await pkg.deployment(release.revision)).toBeUndefined();

    await cosign.sign(release, 'ours', 'bundle');
    const { status } = await pkg.converged(release.revision);
    expect(status.appliedImageConfigRefs).toEqual([{ name: 'guarded', reason: 'VerifyImage' }]);
    const pod = await podOf(pkg, release);
    expect(pod.containers[0].image).toBe(`${release.image}@${release.digest}`);

    // A worker that has just started takes the revision's word, and leaves the registry alone.
    const asked = world.registry.requests('acme/guarded');
    await imagesOn(client).admit(await pkg.revision(release.revision));
    expect(world.registry.requests('acme/guarded')).toBe(asked);

    await saveSecret('guarded', { pub: keys.theirs });
    await pkg.unhealthy('its key has made no signature');
    expect(await podOf(pkg, release)).toEqual(pod);
    await client.delete(idOf(imageConfigKind, 'guarded'));
    await eventually(async () => expect((await pkg.converged()).status.appliedImageConfigRefs).toEqual([]));
  });

  test('move an installed provider to a private mirror, with its login and runtime config', async () => {
    const pkg = packageIn(world, 'mirrored');
    const original = await publish('mirrored');
    await pkg.install(original);
    await pkg.converged(original.revision);

    const login = { username: 'reader', password: 'hunter2' };
    const mirror = await startRegistry({ auth: { type: 'basic', ...login } });
    world.onStop(() => mirror.stop());
    const stream = packageStream([metaObject('Provider', 'mirrored'), crdOf('mirrored')]);
    const copy = await publishPackage(mirror.url, 'copies/mirrored:v1', stream, login);
    await saveSecret('mirror', { '.dockerconfigjson': JSON.stringify({ auths: { [mirror.host]: login } }) });
    const deploymentTemplate = {
      spec: { selector: {}, template: { spec: { terminationGracePeriodSeconds: 7 } } },
    };
    await client.apply({ ...idOf(runtimeConfigKind, 'brisk'), spec: { deploymentTemplate } }, asUser);
    await configure('mirror', `${mirror.host}/`, {
      registry: { authentication: { pullSecretRef: { name: 'mirror' } } },
      runtime: { configRef: { name: 'brisk' } },
    });
    const repository = `${world.registry.host}/acme/mirrored`;
    await configure('rewrite', repository, { rewriteImage: { prefix: `${mirror.host}/copies/mirrored` } });

    const { status } = await pkg.converged(revisionName('mirrored', copy.digest), 60_000);
    expect(status).toMatchObject({ currentIdentifier: original.image, resolvedPackage: copy.image });
    expect(await podOf(pkg, { revision: status.currentRevision })).toMatchObject({
      containers: [{ image: copy.image }],
      imagePullSecrets: [{ name: 'mirror' }],
      terminationGracePeriodSeconds: 7,
    });
    expect(await imagesOn(client).tags(repository, {})).toEqual(['v1']);
    expect(mirror.requests('tags/list')).toBeGreaterThan(0);
  });
});

test('Cosign asked no outside service', () => expect(cosign.outside).toEqual([]));
