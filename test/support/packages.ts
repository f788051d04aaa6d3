import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import { load } from 'js-yaml';
import { expect } from 'vitest';
import { convergedOf } from '../../src/engine/annotations.js';
import { idOf, kinds, secretData } from '../../src/lib/kube/objects.js';
import {
  labels,
  packageKinds,
  revisionKinds,
  revisionName,
} from '../../src/operations/packages/rules/names.js';
import { inputsOf } from '../../src/operations/packages/rules/revisions.js';
import { createAuthority } from '../../src/lib/pki/index.js';
import { packageStream, publishPackage } from '../../src/sandbox/packages/publish.js';
import { metaObject, sampleCrd } from '../../src/sandbox/packages/samples.js';
import type { StandIn } from '../../src/sandbox/types.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';
import { forKymas, lifecycleManagerRights, pipeRights } from './rights.js';

export { metaObject, sampleCrd };

export const namespace = 'crossplane-system';
export const asUser = { manager: 'a-user' };

export const conditionOf = (object, type) => object?.status?.conditions?.find((each) => each.type === type);
export const controllerName = (object) =>
  object?.metadata.ownerReferences?.find((each) => each.controller)?.name;
/** Without the namespace that anchors every object. */
export const ownerNames = (object) =>
  (object?.metadata.ownerReferences ?? [])
    .filter(({ kind }) => kind !== 'Namespace')
    .map(({ name }) => name)
    .sort();

export const sampleWebhooks = (type, group, names = ['check']) => ({
  apiVersion: 'admissionregistration.k8s.io/v1',
  kind: `${type}WebhookConfiguration`,
  metadata: { name: `${type.toLowerCase()}-webhook-configuration` },
  webhooks: names.map((name) => ({
    name: `${name}.${group}`,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    clientConfig: { service: { name: 'webhook-service', namespace: 'system', path: '/admit' } },
    rules: [{ apiGroups: [group], apiVersions: ['*'], operations: ['CREATE'], resources: ['*'] }],
  })),
});

/** A stand-in for providers' pods. It converts by relabelling, and admits all but the name `forbidden`. */
export const providerPods: StandIn = {
  name: 'provider-pods',
  podRunners: () => [
    {
      matches: ({ metadata }) => !!metadata.labels?.[labels.provider],
      async start({ env, files, services: [service] }) {
        const file = (name) => files[`${env.TLS_SERVER_CERTS_DIR}/${name}`];
        const server = createServer({ cert: file('tls.crt'), key: file('tls.key') }, async (call, answer) => {
          const { request, ...review } = await json(call);
          const convertedObjects = request.objects?.map((each) => ({
            ...each,
            apiVersion: request.desiredAPIVersion,
          }));
          const verdict = convertedObjects
            ? { convertedObjects, result: { status: 'Success' } }
            : { allowed: request.name !== 'forbidden' };
          answer.setHeader('content-type', 'application/json');
          answer.end(JSON.stringify({ ...review, response: { uid: request.uid, ...verdict } }));
        });
        await once(server.listen(service.port, service.address), 'listening');
        return { stop: () => void server.close().closeAllConnections() };
      },
    },
  ],
};

/** A CA that is there before Pawl starts. It spares a test Pawl's slower RSA key. */
export const existingAuthority: StandIn = {
  name: 'existing-authority',
  async seed({ controlPlane: { client } }) {
    const { certificate, key } = await createAuthority({
      commonName: 'existing',
      lifetimeMs: 400 * 86_400_000,
    });
    const data = secretData({ 'tls.crt': certificate, 'tls.key': key });
    await client.apply(idOf(kinds.Namespace, namespace), asUser);
    await client.apply({ ...idOf(kinds.Secret, 'crossplane-root-ca', namespace), data }, asUser);
  },
};

/** The environment of a Pawl that holds only Lifecycle Manager's rights and those printed for packages. */
export async function withShippedRoles(world: World) {
  const kubectl = (...args) => world.kubectl(world.controlPlane, args);
  await kubectl('apply', '-f', lifecycleManagerRights);
  await pipeRights(world, [...forKymas, '--enable-packages']);
  const kubeconfig = load(world.controlPlane.kubeconfig);
  kubeconfig.users[0].user = {
    token: (await kubectl('create', 'token', 'pawl', '-n', 'kcp-system')).stdout.trim(),
  };
  const KUBECONFIG = join(world.dir, 'restricted.kubeconfig');
  await writeFile(KUBECONFIG, JSON.stringify(kubeconfig));
  return { KUBECONFIG };
}

/** What a user does to one package of a world, and sees of it. */
export function packageIn(world: World, name: string, kind = 'provider') {
  const { client } = world.controlPlane;
  const id = idOf(packageKinds[kind], name);
  const workflowId = `${kind}/${name}`;
  const read = () => client.get(id);
  const revisionId = (revision) => idOf(revisionKinds[kind], revision);

  return {
    id,
    workflowId,
    read,
    revisionId,
    revision: (revision) => client.get(revisionId(revision)),
    revisions: async () =>
      (await client.list(revisionKinds[kind], { labels: { [labels.package]: name } }))
        .map(({ metadata }) => metadata.name)
        .sort(),
    deployment: (revision) => client.get(idOf(kinds.Deployment, revision, namespace)),

    /** Objects get a meta object in front of them; text is the whole stream. */
    async publish(tag, content, metaSpec = undefined) {
      const stream = Array.isArray(content)
        ? packageStream([metaObject(id.kind, name, metaSpec), ...content])
        : content;
      const { image, digest } = await publishPackage(world.registry.url, `acme/${name}:${tag}`, stream);
      return { image, digest, revision: revisionName(name, digest) };
    },
    install: ({ image }, spec = {}) => client.apply({ ...id, spec: { package: image, ...spec } }, asUser),
    annotate: (annotations, target = id) => client.patch(target, { metadata: { annotations } }, asUser),

    /** Waits until a run has converged on the present spec. */
    converged: (revision = undefined, timeoutMs = 180_000) =>
      eventually(
        async () => {
          const pkg = await read();
          expect(convergedOf(pkg)?.inputs, JSON.stringify(pkg.status)).toBe(inputsOf(pkg));
          if (revision) expect(pkg.status.currentRevision).toBe(revision);
          return pkg;
        },
        { timeoutMs },
      ),
    /** Waits until the package is unhealthy for that reason, and answers the whole message. */
    unhealthy: (reason) =>
      eventually(async () => {
        const healthy = conditionOf(await read(), 'Healthy');
        expect(healthy).toMatchObject({ status: 'False', message: expect.stringContaining(reason) });
        return healthy.message;
      }),
  };
}
