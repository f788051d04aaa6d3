import { once } from 'node:events';
import { connect } from 'node:tls';
import { idOf, kinds, secretText } from '../../lib/kube/objects.js';
import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import type { WebhookWiring } from '../../operations/webhook/rules/types.js';
import { addressTypeOf, hostOf, namesOf, urlOf } from '../../operations/webhook/rules/wiring.js';
import { codeOf } from '../../lib/kube/errors.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { systemLookup } from '../../lib/lookup.js';
import { isServing } from '../../lib/kube/health/pod.js';
import type { Pod } from '../../lib/kube/health/types.js';
import { done, pollUntil, waitingFor } from '../runner/waits.js';
import { readWiring } from './survey.js';

export interface WiringWaits {
  awaitWebhookBackend(ref: ObjectRef): Promise<WaitResult>;
}

const handshakeMs = 5000;

async function checkPods(client: KubeClient, { metadata, spec }: WebhookWiring): Promise<WaitResult> {
  const labels = spec.service?.selector ?? {};
  if ((await client.list<Pod>(kinds.Pod, { namespace: metadata.namespace, labels })).some(isServing))
    return done;
  const selector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  return waitingFor(`no pod with ${selector.join(',')} is ready in ${metadata.namespace}`);
}

/** A URL has no pods to check, so it is ready once it presents a certificate from the wiring's CA. */
async function checkHandshake(client: KubeClient, wiring: WebhookWiring, url: URL): Promise<WaitResult> {
  const { authoritySecret, namespace } = namesOf(wiring);
  const ca = secretText(await client.get<Secret>(idOf(kinds.Secret, authoritySecret, namespace)), 'ca.crt');
  if (!ca) return waitingFor(`Secret ${authoritySecret} holds no CA`);
  const host = hostOf(url);
  const socket = connect({
    host,
    port: Number(url.port || 443),
    ca,
    lookup: systemLookup,
    servername: addressTypeOf(host) ? '' : host,
  });
  try {
    await once(socket, 'secureConnect', { signal: AbortSignal.timeout(handshakeMs) });
    return done;
  } catch (error) {
    return waitingFor(`${url.host} does not serve the wiring's certificate: ${codeOf(error)}`);
  } finally {
    socket.destroy();
  }
}

export async function checkBackend(controlPlane: KubeClient, wiring: WebhookWiring): Promise<WaitResult> {
  const url = wiring.spec.service ? undefined : urlOf(wiring.spec);
  return url ? checkHandshake(controlPlane, wiring, url) : checkPods(controlPlane, wiring);
}

export const createWiringWaits = (controlPlane: KubeClient): WiringWaits => ({
  awaitWebhookBackend: (ref) =>
    pollUntil(async () => {
      const wiring = await readWiring(controlPlane, ref);
      // The wiring was deleted, which the following steps will notice.
      return wiring ? checkBackend(controlPlane, wiring) : done;
    }),
});
