// A stand-in backend at a URL, which validates, mutates and converts with the certificate in its Secret.
import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { secretText } from '../../../src/lib/kube/objects.js';
import { denyAnnotation } from '../../../src/sandbox/webhook/pods.js';
import type { World } from '../../support/index.js';

const answers = {
  '/validate'({ object }) {
    const message = object?.metadata.annotations?.[denyAnnotation];
    return { allowed: !message, status: { message } };
  },
  '/mutate': () => ({
    ...{ allowed: true, patchType: 'JSONPatch' },
    patch: btoa(JSON.stringify([{ op: 'add', path: '/metadata/labels', value: { mutated: 'yes' } }])),
  }),
  '/convert': ({ objects, desiredAPIVersion: apiVersion }) => ({
    result: { status: 'Success' },
    convertedObjects: objects.map((object) => ({ ...object, apiVersion, convertedTo: apiVersion })),
  }),
};

export function backendFor(world: World, { port, ids }) {
  const server = createServer(async (call, answer) => {
    const { request, ...review } = await json(call).catch(() => ({}));
    if (!request) return void answer.destroy();
    const response = { uid: request.uid, ...answers[call.url.split('?')[0]](request) };
    // A connection that was kept open would hide a certificate which the API server does not trust.
    answer.writeHead(200, { 'content-type': 'application/json', connection: 'close' });
    answer.end(JSON.stringify({ ...review, response }));
  });
  async function reload() {
    const secret = await world.controlPlane.client.get(ids.serving);
    server.setSecureContext({ cert: secretText(secret, 'tls.crt'), key: secretText(secret, 'tls.key') });
  }
  const reloading = setInterval(() => reload().catch(() => {}), 250);
  const stop = () => void server.close().closeAllConnections();
  world.onStop(() => (clearInterval(reloading), stop()));
  return {
    url: `https://127.0.0.1:${port}`,
    start: () => once(server.listen(port, '127.0.0.1'), 'listening'),
    stop,
  };
}
