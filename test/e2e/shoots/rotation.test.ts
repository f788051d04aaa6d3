// Rotations, judged by what a real API server accepts and by the bytes in its etcd.
import { execFile } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { mapLimited } from '../../../src/lib/concurrency.js';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { idOf, kinds, secretData, secretText } from '../../../src/lib/kube/objects.js';
import { splitBundle } from '../../../src/lib/pki/index.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { projectNamespace, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { startWorld, type World } from '../../support/index.js';
import { asTest, shootIn, windowIn, withWorkers } from '../../support/shoots.js';

let world: World;
let pawl;
const flags = { 'failure-base-delay': '1s', 'failure-max-delay': '3s' };
const seed = () => world.controlPlane.client;
const later = 'maintenance.gardener.cloud/operation';

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  pawl = await world.startPawl({ flags });
  await pawl.ready;
}, 600_000);
afterAll(() => world?.stop());

const generated = ({ technicalId: namespace }, name) =>
  seed().list(kinds.Secret, { namespace, labels: { name } });

async function reaches(shoot, rotation) {
  await shoot.until({ status: { credentials: { rotation } } });
  return shoot.settled();
}

describe.concurrent('a real shoot', () => {
  /** More than a page of a list. */
  const names = Array.from({ length: 510 }, (_, index) => `s${String(index).padStart(3, '0')}`);
  const webhook = idOf(kinds.ValidatingWebhookConfiguration, 'broken');
  const clients = [];
  /** The keys of each pod template that the API server has had, in order. */
  const templates = [];
  let shoot, client, firstKey, earliest, oldTokens, newTokens;
  afterAll(() => Promise.all(clients.map((each) => each.close())));

  async function logIn() {
    const { stdout, stderr } = await world.pawl(['kubeconfig', shoot.workflowId]);
    expect(stdout, stderr).toContain('client-key-data');
    clients.push((client = connect(accessFromText(stdout))));
  }

  /** The names of the keys that a resource's objects are stored with. */
  async function formsInEtcd(resource) {
    const { spec } = await shoot.inSeed(kinds.Deployment, 'kube-apiserver');
    const files = [
      ['cacert', 'ca-etcd', 'bundle.crt'],
      ['cert', 'etcd-client', 'tls.crt'],
      ['key', 'etcd-client', 'tls.key'],
    ];
    const args = [
      `--endpoints=https://${(await shoot.inSeed(kinds.Service, 'etcd-main-client')).spec.clusterIP}:2379`,
    ];
    for (const [flag, volume, file] of files) {
      const { secretName } = spec.template.spec.volumes.find(({ name }) => name === volume).secret;
      await writeFile(join(world.dir, file), secretText(await shoot.inSeed(kinds.Secret, secretName), file));
      args.push(`--${flag}=${join(world.dir, file)}`);
    }
    const { stdout } = await promisify(execFile)(
      join(dirname(world.binaries.etcd), 'etcdctl'),
      [...args, 'get', '--prefix', `/registry/${resource}/`, '-w', 'json'],
      { maxBuffer: 2 ** 26 },
    );
    const formOf = ({ value }) => /^k8s:enc:aescbc:v1:([^:]+):/.exec(atob(value))?.[1] ?? 'plain';
    return [...new Set(JSON.parse(stdout).kvs.map(formOf))];
  }

  async function recordTemplates() {
    const [secrets, namespace] = [new Map(), shoot.technicalId];
    const options = { signal: world.signal, namespace };
    seed().watch(kinds.Secret, { ...options, changed: (each) => secrets.set(each.metadata.name, each) });
    const changed = ({ spec }) => {
      const mounted = (volume) =>
        spec.template.spec.volumes.find(({ name }) => name === volume)?.secret.secretName;
      const forms = (resource) => {
        const text = secretText(secrets.get(mounted('encryption')), 'encryption-configuration.yaml');
        const entry = JSON.parse(text).resources.find(({ resources }) => resources.includes(resource));
        return (
          entry?.providers.flatMap(({ aescbc }) => aescbc?.keys.map(({ name }) => name) ?? 'plain') ?? [
            'plain',
          ]
        );
      };
      const signers = ['service-account-key', 'other-service-account-key'].map(mounted);
      templates.push(() => [forms('secrets'), forms('configmaps'), signers]);
    };
    await seed().watch(kinds.Deployment, { ...options, name: 'kube-apiserver', changed }).synced;
  }

  const post = (path, body) => client.request({ method: 'POST', path, body });
  const accepts = (tokens) =>
    mapLimited(tokens, 1, async (token) => {
      const { status } = await post('/apis/authentication.k8s.io/v1/tokenreviews', { spec: { token } });
      return status.authenticated === true;
    });
  const boundToken = async () =>
    (await post('/api/v1/namespaces/default/serviceaccounts/robot/token', { spec: {} })).status.token;
  const tokenSecrets = () =>
    client.list(kinds.Secret, { fields: { type: 'kubernetes.io/service-account-token' } });
  const legacyTokens = async () => (await tokenSecrets()).map((secret) => secretText(secret, 'token'));
  const encrypt = (resources) =>
    shoot.patch({ spec: { kubernetes: { kubeAPIServer: { encryptionConfig: { resources } } } } });

  async function expectOnlyNewCas() {
    const shared = await client.get(
      idOf(kinds.ConfigMap, 'extension-apiserver-authentication', 'kube-system'),
    );
    const roots = await client.list(kinds.ConfigMap, { name: 'kube-root-ca.crt' });
    const published = await seed().get(idOf(kinds.ConfigMap, 'real.ca-cluster', projectNamespace));
    for (const [name, bundle] of [
      ['ca-client', shared.data['client-ca-file']],
      ['ca-front-proxy', shared.data['requestheader-client-ca-file']],
      ...[published, ...roots].map(({ data }) => ['ca', data['ca.crt']]),
      ...(await tokenSecrets()).map((secret) => ['ca', secretText(secret, 'ca.crt')]),
    ]) {
      const [only, ...others] = await generated(shoot, name);
      expect([splitBundle(bundle), others]).toEqual([splitBundle(secretText(only, 'ca.crt')), []]);
    }
  }

  async function expectDataIntact() {
    const secrets = await client.list(kinds.Secret, { namespace: 'default', hasLabels: ['word'] });
    expect(secrets.map((secret) => secretText(secret, 'word'))).toEqual(names);
    expect((await client.get(idOf(kinds.ConfigMap, 'note', 'default'))).data).toEqual({ word: 'ratchet' });
  }

  test.sequential('encrypts its Secrets from the start', async () => {
    shoot = shootIn(world, 'real', { timeoutMs: 240_000 });
    await shoot.create({ maintenance: { timeWindow: windowIn(6) } }, { [shootFaults.pretend]: 'false' });
    await shoot.settled();
    await Promise.all([logIn(), recordTemplates()]);
    const create = (kind, name, metadata, rest = {}) =>
      client.create({ ...kind, metadata: { name, namespace: 'default', ...metadata }, ...rest }, asTest);
    await mapLimited(names, 8, (word) =>
      create(kinds.Secret, word, { labels: { word } }, { data: secretData({ word }), immutable: true }),
    );
    await create(kinds.ConfigMap, 'note', {}, { data: { word: 'ratchet' } });
    await create({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'robot', {});
    const annotations = { 'kubernetes.io/service-account.name': 'robot' };
    await create(kinds.Secret, 'robot', { annotations }, { type: 'kubernetes.io/service-account-token' });
    await shoot.soon(async () => expect(await legacyTokens()).toEqual([expect.any(String)]));
    oldTokens = [await boundToken(), ...(await legacyTokens())];

    [firstKey] = await formsInEtcd('secrets');
    expect([await formsInEtcd('secrets'), await formsInEtcd('configmaps')]).toEqual([
      [expect.stringMatching(/^key/)],
      ['plain'],
    ]);
  });

  test.sequential('keeps the old key for as long as a webhook refuses one Secret', async () => {
    const hook = {
      name: 'broken.example.com',
      clientConfig: { service: { name: 'absent', namespace: 'default' } },
      rules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['secrets'] }],
      objectSelector: { matchLabels: { word: 's509' } },
      sideEffects: 'None',
      admissionReviewVersions: ['v1'],
    };
    await client.create({ ...webhook, webhooks: [hook] }, asTest);
    await shoot.request('rotate-credentials-start');
    await encrypt(['configmaps', 'absents.example.com']);
    const description = expect.stringMatching(
      /cannot rewrite an object: Secret default\/s509.*broken\.example\.com/,
    );
    const { status } = await shoot.until({ status: { lastErrors: [{ description }] } });

    expect(status.credentials.rotation.etcdEncryptionKey.phase).toBe('Preparing');
    expect(status.credentials.encryptionAtRest.resources).toBeUndefined();
    expect(await formsInEtcd('secrets')).toEqual([expect.stringMatching(/^key/), firstKey]);
    await expectDataIntact();
    await expect(shoot.hibernate(true)).rejects.toThrow('cannot hibernate');
    earliest = status.backup.snapshots
      .filter(({ reason }) => reason === 'rotation')
      .map(({ id }) => id)
      .sort()[0];
  });

  test.sequential('rewrites the rest after Pawl was killed, and drops the old key', async () => {
    await pawl.stop('SIGKILL');
    await client.delete(webhook);
    pawl = await world.startPawl({ flags });
    const { status } = await reaches(shoot, {
      certificateAuthorities: { phase: 'Prepared' },
      serviceAccountKey: { phase: 'Prepared' },
      etcdEncryptionKey: { phase: 'Completed' },
    });

    const [key, ...others] = [...(await formsInEtcd('secrets')), ...(await formsInEtcd('configmaps'))];
    expect([key === firstKey, others]).toEqual([false, [key]]);
    const keyrings = await generated(shoot, 'kube-apiserver-etcd-encryption-key');
    expect(keyrings.map((secret) => secretText(secret, 'encryption-configuration.yaml'))).toEqual([
      expect.not.stringContaining(firstKey),
    ]);
    expect(status.credentials.encryptionAtRest.resources).toEqual(['absents.example.com', 'configmaps']);
    await expectDataIntact();
  });

  test.sequential('accepts old and new tokens between the phases', async () => {
    await logIn();
    const [kept, successor] = await legacyTokens();
    newTokens = [await boundToken(), successor];
    expect(kept).toBe(oldTokens[1]);
    expect(await accepts([...oldTokens, ...newTokens])).toEqual([true, true, true, true]);
  });

  test.sequential('trusts nothing old once maintenance has completed the rotation', async () => {
    await shoot.patch({
      metadata: { annotations: { [later]: 'rotate-credentials-complete' } },
      spec: {
        maintenance: { timeWindow: windowIn(-1) },
        kubernetes: { kubeAPIServer: { encryptionConfig: null } },
      },
    });
    const { metadata } = await reaches(shoot, {
      certificateAuthorities: { phase: 'Completed' },
      serviceAccountKey: { phase: 'Completed' },
    });
    expect(metadata.annotations).not.toHaveProperty([later]);
    expect(await accepts([...oldTokens, ...newTokens])).toEqual([false, false, true, true]);
    expect(await accepts(await legacyTokens())).toEqual([true, true]);
    await expect(clients[0].request({ path: '/version' })).rejects.toThrow('certificate');

    await expectOnlyNewCas();
  });

  test.sequential('has decrypted the resource that left its list', async () => {
    expect(await formsInEtcd('configmaps')).toEqual(['plain']);
    await expectDataIntact();
  });

  test.sequential('never ran a pod that could not read what the one before or after it wrote', () => {
    const keys = templates.map((read) => read());
    for (const [index, after] of keys.slice(1).entries())
      for (const [kind, before] of keys[index].entries()) {
        expect(before).toContain(after[kind][0]);
        expect(after[kind]).toContain(before[0]);
      }
    expect(new Set(keys.map((each) => each.join())).size).toBeGreaterThan(5);
  });

  test.sequential(
    'reads a snapshot from before the rotation, and trusts none of its credentials',
    async () => {
      const forms = await formsInEtcd('secrets');
      const restore = ['snapshots', 'restore', shoot.workflowId, earliest, '--yes'];
      const restoring = world.pawl(restore, { timeoutMs: 240_000 });
      // The snapshot holds the broken webhook too, which stops the rewriting again.
      await shoot.soon(async () => expect(await client.get(webhook)).toBeDefined());
      await client.delete(webhook);
      expect(await restoring).toMatchObject({ code: 0 });
      await shoot.settled();

      await expectDataIntact();
      expect(await formsInEtcd('secrets')).toEqual(forms);
      expect(await accepts([...oldTokens, ...(await legacyTokens())])).toEqual([false, false, true]);
      await shoot.soon(expectOnlyNewCas);
    },
  );
});

describe.concurrent('a shoot with workers', () => {
  test.sequential(
    'gets a new SSH key when one is overdue, and new nodes with a new signing key',
    async () => {
      const shoot = shootIn(world, 'nodes', { timeoutMs: 240_000 });
      const published = async (suffix = '') =>
        (await seed().get(idOf(kinds.Secret, `nodes.ssh-keypair${suffix}`, projectNamespace)))?.data[
          'id_rsa.pub'
        ];
      const worker = async () => (await shoot.inSeed(extensionKinds.Worker)).spec;
      const autoRotation = { credentials: { sshKeypair: {} } };
      await shoot.create({ ...withWorkers, maintenance: { autoRotation, timeWindow: windowIn(6) } });
      await shoot.settled();
      const [first, { pools }] = [await published(), await worker()];

      const longAgo = '2020-01-01T00:00:00Z';
      const rotation = { sshKeypair: { lastInitiationTime: longAgo, lastCompletionTime: longAgo } };
      await seed().patch(
        shoot.id,
        { status: { credentials: { rotation } } },
        { ...asTest, subresource: 'status' },
      );
      await shoot.annotate({
        [later]: 'rotate-serviceaccount-key-start',
        'gardener.cloud/operation': 'maintain',
      });
      await reaches(shoot, {
        serviceAccountKey: { phase: 'Prepared' },
        sshKeypair: { lastCompletionTime: expect.not.stringContaining('2020') },
      });

      const second = await published();
      expect([second === first, await published('.old')]).toEqual([false, first]);
      expect((await shoot.inSeed(extensionKinds.Infrastructure)).spec.sshPublicKey).toBe(second);
      expect((await worker()).sshPublicKey).toBe(second);
      expect((await worker()).pools[0].nodeAgentSecretName).not.toBe(pools[0].nodeAgentSecretName);

      await shoot.request('rotate-ssh-keypair;rotate-ca-start');
      await reaches(shoot, { certificateAuthorities: { phase: 'Prepared' } });
      expect(await published('.old')).toBe(second);
      expect(await generated(shoot, 'ssh-keypair')).toHaveLength(2);
    },
  );
});
