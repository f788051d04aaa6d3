import { expect } from 'vitest';
import { idOf, kinds, secretText } from '../../../src/lib/kube/objects.js';
import { wiringKind } from '../../../src/operations/webhook/rules/types.js';
import { describeCertificate, splitBundle } from '../../../src/lib/pki/index.js';
import { standInDeployment } from '../../../src/sandbox/webhook/index.js';
import { certificateMount, denyAnnotation, webhookImage } from '../../../src/sandbox/webhook/pods.js';
import { eventually, type World } from '../../support/index.js';

export const asTest = { manager: 'test' };
export const configurationId = (name) => idOf(kinds.ValidatingWebhookConfiguration, name);
export const certificateIn = (secret) => describeCertificate(secretText(secret, 'tls.crt'));
export const authoritiesIn = ({ webhooks }) =>
  splitBundle(Buffer.from(webhooks[0].clientConfig.caBundle, 'base64').toString());

/** Resolves with the wiring once its run has ended in this state, or is stuck in it. */
export const reaches = (client, id, state) =>
  eventually(async () => {
    const wiring = await client.get(id);
    expect(wiring?.status).toMatchObject({ state, observedGeneration: wiring?.metadata.generation });
    if (state === 'Ready') expect(wiring.metadata.annotations).toHaveProperty(['pawl.dev/converged']);
    return wiring;
  });

/** A team with a namespace of its own, whose stand-in webhook guards the ConfigMaps in it. */
export async function teamIn(world: World, name: string) {
  const { client } = world.controlPlane;
  const port = await world.ports.any();
  await client.apply(idOf(kinds.Namespace, name), asTest);
  const ids = {
    wiring: idOf(wiringKind, name, name),
    service: idOf(kinds.Service, `${name}-svc`, name),
    authority: idOf(kinds.Secret, `${name}-svc-ca`, name),
    serving: idOf(kinds.Secret, `${name}-svc-signed-ca`, name),
    configuration: configurationId(`${name}.validator`),
    deployment: idOf(kinds.Deployment, 'backend', name),
  };
  const spec = {
    service: { selector: { app: name }, port },
    rules: [{ apiGroups: [''], apiVersions: ['v1'], resources: ['configmaps'], operations: ['CREATE'] }],
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
    failurePolicy: 'Fail',
    certificates: { trustDelay: '3s' },
  };
  const pod = {
    containers: [
      { name: 'webhook', image: webhookImage, volumeMounts: [{ name: 'tls', mountPath: certificateMount }] },
    ],
    volumes: [{ name: 'tls', secret: { secretName: ids.serving.metadata.name } }],
  };
  const request = (cluster = world.controlPlane, annotations = {}) =>
    cluster.client.create(
      { ...kinds.ConfigMap, metadata: { name: 'probe', namespace: name, annotations } },
      { ...asTest, dryRun: true },
    );

  const team = {
    ...{ ids, port, spec, request },
    workflowId: `webhook/${name}/${name}`,
    wire: (more = {}) => client.apply({ ...ids.wiring, spec: { ...spec, ...more } }, asTest),
    deploy: () => client.apply(standInDeployment(ids.deployment.metadata, { app: name }, pod), asTest),
    reaches: (state) => reaches(client, ids.wiring, state),
    /** The API server really calls the backend, and trusts it. */
    isGuarded: (cluster?) =>
      eventually(() =>
        expect(request(cluster, { [denyAnnotation]: 'asked to' })).rejects.toThrow(
          'denied the request: asked to',
        ),
      ),
    async start(more = {}) {
      await team.wire(more);
      await team.deploy();
      await team.reaches('Ready');
      await team.isGuarded();
    },
  };
  return team;
}

/** Makes one request after another while `work` runs, and shows it and the caller their number and failures. */
export async function underTraffic(request, work) {
  const traffic = { requests: 0, failures: [] };
  let over = false;
  const sending = (async () => {
    for (; !over; traffic.requests++) {
      await request().catch((error) => traffic.failures.push(error.message));
      await new Promise((resolve) => setTimeout(resolve, 25));
    }
  })();
  await work(traffic).finally(() => (over = true));
  await sending;
  return traffic;
}
