import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { wiringKind } from '../../../src/operations/webhook/rules/types.js';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { eventually, hasUpstream, startWorld, upstream, type World } from '../../support/index.js';
import { asTest, certificateIn, configurationId, reaches } from './team.js';

let world: World;
let client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true });
  ({ client } = world.controlPlane);
  await (
    await world.startPawl({ flags: { 'enable-kcp-watcher': false } })
  ).ready;
});
afterAll(() => world?.stop());

const kubectl = async (...args) =>
  expect(await world.kubectl(world.controlPlane, args)).toMatchObject({ code: 0 });

async function channelCrd() {
  const file = 'ocm-channel/apps.open-cluster-management.io_channels_crd.yaml';
  if (hasUpstream) return parseManifests(await readFile(upstream(file), 'utf8'), { source: file })[0];
  const group = 'apps.open-cluster-management.io';
  const versions = [
    { name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
  ];
  const spec = { group, scope: 'Namespaced', names: { kind: 'Channel', plural: 'channels' }, versions };
  return { ...idOf(kinds.CustomResourceDefinition, `channels.${group}`), spec };
}

test("yields the channel webhook's objects from the example, each in its turn", async () => {
  const namespace = 'open-cluster-management';
  const name = 'channels-apps-open-cluster-management-webhook-svc';
  const configurationName = 'channels.apps.open.cluster.management.webhook.validator';
  const crd = await client.apply(await channelCrd(), asTest);
  const legacy = await client.create(configurationId('channel-webhook-validator'), asTest);
  await kubectl('apply', '-f', 'examples/channel-webhook.yaml');

  await eventually(async () =>
    expect(await world.progress(`webhook/${namespace}/channels`)).toMatchObject({
      state: 'Waiting',
      step: 'Wait for the backend',
    }),
  );
  expect(await client.get(configurationId(configurationName))).toBeUndefined();
  expect(await client.get(legacy)).toBeDefined();

  await kubectl(
    '-n',
    namespace,
    'create',
    'deployment',
    'multicluster-operators-channel',
    '--image=stand-in',
  );
  await reaches(client, idOf(wiringKind, 'channels', namespace), 'Ready');
  expect(await client.get(legacy)).toBeUndefined();

  const [service, authority, serving, configuration] = await Promise.all(
    [
      idOf(kinds.Service, name, namespace),
      idOf(kinds.Secret, `${name}-ca`, namespace),
      idOf(kinds.Secret, `${name}-signed-ca`, namespace),
      configurationId(configurationName),
    ].map((id) => client.get(id)),
  );
  expect(service.spec).toMatchObject({
    selector: { app: 'multicluster-operators-channel' },
    ports: [{ port: 443, targetPort: 9443, protocol: 'TCP' }],
  });
  expect(service.metadata.ownerReferences).toEqual([
    { ...kinds.Deployment, name: 'multicluster-operators-channel', uid: expect.any(String) },
  ]);
  expect([authority.type, serving.type]).toEqual(['kubernetes.io/tls', 'kubernetes.io/tls']);
  expect(serving.metadata.ownerReferences).toMatchObject([{ ...wiringKind, name: 'channels' }]);
  expect(certificateIn(authority)).toMatchObject({
    commonName: 'multicluster-channel-webhook',
    isAuthority: true,
  });
  expect(certificateIn(serving)).toMatchObject({
    commonName: name,
    dnsNames: ['', '.svc', '.svc.cluster.local'].map((suffix) => `${name}.${namespace}${suffix}`),
  });
  expect(certificateIn(serving).notBefore < new Date(serving.metadata.creationTimestamp)).toBe(true);
  expect(configuration.metadata.ownerReferences).toEqual([
    { ...kinds.CustomResourceDefinition, name: crd.metadata.name, uid: crd.metadata.uid },
  ]);
  expect(configuration.webhooks).toMatchObject([
    {
      ...{ name: configurationName, failurePolicy: 'Ignore', timeoutSeconds: 30, sideEffects: 'None' },
      admissionReviewVersions: ['v1', 'v1beta1'],
      clientConfig: {
        service: { name, namespace, path: '/duplicate-validation', port: 443 },
        caBundle: authority.data['tls.crt'],
      },
      rules: [
        {
          apiGroups: [crd.spec.group],
          apiVersions: ['v1'],
          resources: ['channels'],
          operations: ['CREATE'],
        },
      ],
    },
  ]);

  // With its owner the configuration is collected, and the wiring writes it again and says so.
  await client.delete(crd);
  const { status } = await reaches(client, idOf(wiringKind, 'channels', namespace), 'Warning');
  expect(status.warnings).toEqual([`the owner CustomResourceDefinition ${crd.metadata.name} does not exist`]);
  // The warning can come first, if Pawl misses the owner before the garbage collector does.
  await eventually(async () =>
    expect((await client.get(configuration)).metadata.ownerReferences).toBeUndefined(),
  );
});
