import type { IncomingMessage, RequestListener } from 'node:http';
import { TLSSocket } from 'node:tls';
import type { KubeObject } from '../../../lib/kube/types.js';
import { describeCertificate, type CertificateDescription } from '../../../lib/pki/index.js';
import { messageOf } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';
import { readBody } from '../../../lib/read-body.js';
import { parseEvent } from './event.js';
import { forwardedCertificate } from './forwarded-certificate.js';
import type { ListenerMetrics } from './metrics.js';
import type { Routes } from './routes.js';

export interface HandlerDeps {
  routes: Routes;
  /** Must return at once: a user's request on the runtime is waiting for the answer. */
  accept(kyma: KubeObject): void;
  metrics: ListenerMetrics;
  log: Logger;
}

interface Answer {
  status: number;
  text?: string;
}

const maxBodyBytes = 16_384;

/** On a TLS connection the handshake has verified the sender, and a header could only be forged. */
function senderOf({ socket, headersDistinct }: IncomingMessage): CertificateDescription | undefined {
  if (!(socket instanceof TLSSocket))
    return forwardedCertificate(headersDistinct['x-forwarded-client-cert']?.[0]);
  const certificate = socket.authorized ? socket.getPeerCertificate().raw : undefined;
  return certificate && describeCertificate(certificate);
}

export function createHandler({ routes, accept, metrics, log }: HandlerDeps): RequestListener {
  async function answerTo(request: IncomingMessage): Promise<Answer> {
    const [path = ''] = (request.url ?? '').split('?');
    const route = routes.get(path);
    if (!route) return { status: 404, text: 'no such path' };
    if (Number(request.headers['content-length']) > maxBodyBytes) {
      return { status: 413, text: `the body is over ${maxBodyBytes} bytes` };
    }
    if (request.method !== 'POST') return { status: 405, text: 'only POST is allowed' };
    const body = await readBody(request, maxBodyBytes);
    if (body === undefined)
      return { status: 500, text: `the body broke off or is over ${maxBodyBytes} bytes` };
    const event = parseEvent(body);
    if (!event) return { status: 500, text: 'the body is not a watcher event in JSON' };

    const verdict = await route(event, senderOf(request));
    if ('refused' in verdict) return { status: verdict.status, text: verdict.refused };
    if ('unverified' in verdict) {
      // The sender chooses the shard's name, which must not make a series of its own.
      metrics.failedVerification(path.replace(/pawl-[^/]*/, 'pawl'));
      return { status: 401, text: verdict.unverified };
    }
    if ('accepted' in verdict) {
      const { namespace, name } = verdict.accepted.metadata;
      // Lifecycle Manager's users, and its tests, search the log for these words.
      log.debug({}, `event received from SKR, adding ${namespace}/${name} to queue`);
      accept(verdict.accepted);
    } else log.warn({ path, reason: verdict.dropped }, 'dropped a watcher event');
    return { status: 200 };
  }

  function failed(error: unknown): Answer {
    log.error({ error: messageOf(error) }, 'could not handle a watcher event');
    return { status: 500, text: 'the event could not be handled' };
  }

  return (request, response) => {
    const answered = metrics.opened();
    void answerTo(request)
      .catch(failed)
      .then(({ status, text }) => {
        answered(status);
        if (!text) return void response.end();
        log.debug({ status, reason: text }, 'refused a watcher event');
        // Closing spares reading the rest of a body that may have no end.
        const headers = { 'content-type': 'text/plain; charset=utf-8', connection: 'close' };
        response.writeHead(status, status === 405 ? { ...headers, allow: 'POST' } : headers).end(`${text}\n`);
      });
  };
}
