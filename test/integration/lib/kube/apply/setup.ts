// One API server and one stand-in webhook for all the engine's cases.
import { once } from 'node:events';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { afterAll, beforeAll, expect } from 'vitest';
import { accessFromText } from '../../../../../src/lib/kube/access.js';
import { applyInStages } from '../../../../../src/lib/kube/apply/index.js';
import { connect } from '../../../../../src/lib/kube/client.js';
import type { KubeClient } from '../../../../../src/lib/kube/types.js';
import { createAuthority, issue } from '../../../../../src/lib/pki/index.js';
import { admitting } from '../../../../support/admission.js';
import { startWorld, type World } from '../../../../support/index.js';
import { deploymentOf, objectOf } from '../../../../support/objects.js';
import { failureOf } from '../../../../support/stand-in-server.js';

export const manager = 'test';
export const rbac = 'rbac.authorization.k8s.io';
export let world: World;
export let client: KubeClient;
let webhookServer: https.Server;
export let caBundle: string;

/** A stand-in webhook whose path says how it behaves: /deny, /hang or /dead. */
async function startWebhook() {
  const authority = await createAuthority({ commonName: 'ca', lifetimeMs: 86_400_000 });
  const { certificate, key } = await issue(authority, { ips: ['127.0.0.1'], lifetimeMs: 86_400_000 });
  caBundle = Buffer.from(authority.certificate).toString('base64');
  const deny = admitting(() => ({ allowed: false, status: { message: 'not today' } }));
  webhookServer = https.createServer({ cert: certificate, key }, (request, response) => {
    if (request.url.startsWith('/dead')) return request.socket.destroy();
    if (request.url.startsWith('/hang')) return;
    return deny(request, response);
  });
  await once(webhookServer.listen(0, '127.0.0.1'), 'listening');
}

beforeAll(async () => {
  [world] = await Promise.all([
    startWorld({ runtimes: 0, temporal: false, crds: 'none', controllers: false }),
    startWebhook(),
  ]);
  client = world.controlPlane.client;
});
afterAll(async () => {
  webhookServer?.close().closeAllConnections();
  await world?.stop();
});

export const clientConfig = (path) => ({
  caBundle,
  url: `https://127.0.0.1:${(webhookServer.address() as AddressInfo).port}/${path}`,
});

/** Intercepts the Deployments of one namespace. Its failure policy is the default, Fail. */
export const webhookOf = (namespace, behaviour, { kind = 'Validating', ...fields } = {}) =>
  objectOf('admissionregistration.k8s.io/v1', `${kind}WebhookConfiguration`, namespace, undefined, {
    webhooks: [
      {
        name: `${namespace}.example.com`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: clientConfig(behaviour),
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [{ apiGroups: ['apps'], apiVersions: ['*'], resources: ['deployments'], operations: ['*'] }],
        ...fields,
      },
    ],
  });

export async function install(objects, options = {}, through = client) {
  return applyInStages(through, objects, { manager, ...options });
}

export const imageIn = async (namespace) =>
  (await client.get(deploymentOf(namespace, ''))).spec.template.spec.containers[0].image;
export const present = async (objects) =>
  (await Promise.all(objects.map((each) => client.get(each)))).map(Boolean);

export const annotated = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations },
});
export const labelled = (object, labels) => ({ ...object, metadata: { ...object.metadata, labels } });
export const uidOf = async (id) => (await client.get(id))?.metadata.uid;

/** Expects a failure that leaves every object of the release as it was, and resolves with its message. */
export async function refusedWhole(objects, options = {}, errorClass = 'Refused') {
  const state = () =>
    Promise.all(
      objects.map(async (object) => {
        const { metadata, spec, data } = (await client.get(object)) ?? {};
        return [metadata?.uid, metadata?.labels, spec, data];
      }),
    );
  const before = await state();
  const error = await failureOf(install(objects, options));
  expect([error.errorClass, error.message]).toEqual([errorClass, expect.anything()]);
  expect(await state()).toEqual(before);
  return error.message;
}

/** Does some work through a client of its own, and resolves with the methods of its requests. */
export async function requestsOf(work) {
  const methods: string[] = [];
  const counted = connect(accessFromText(world.controlPlane.kubeconfig), {
    observe: ({ method }) => methods.push(method),
  });
  // The first pass fills the client's discovery cache.
  await work(counted);
  methods.length = 0;
  await work(counted);
  await counted.close();
  return methods;
}
