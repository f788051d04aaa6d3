import type { IncomingMessage } from 'node:http';
import { createServer, type Server } from 'node:https';
import { answerReview, type Validator } from './rules/admission.js';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { readBody } from '../../lib/read-body.js';

/** An object and its predecessor at the API server's 3 MiB each, and room for the rest of the review. */
export const maxReviewBytes = 7 * 2 ** 20;

/** Past the 90 s for which an API server keeps a connection. To close it first would now and then fail a call. */
const keepAliveTimeout = 120_000;

type Answer = { review: object } | { status: number; text: string };

async function answerTo(request: IncomingMessage, validate: Validator | undefined): Promise<Answer> {
  if (!validate) return { status: 404, text: 'no such path' };
  if (request.method !== 'POST') return { status: 405, text: 'only POST is allowed' };
  const isTooLong = Number(request.headers['content-length']) > maxReviewBytes;
  const body = isTooLong ? undefined : await readBody(request, maxReviewBytes);
  if (body === undefined)
    return { status: 413, text: `the body broke off or is over ${maxReviewBytes} bytes` };
  const review = answerReview(body, validate);
  return review ? { review } : { status: 400, text: 'the body is not an AdmissionReview in JSON' };
}

/** Every handshake fails until `setSecureContext` has given it a certificate. */
export function createAdmissionServer(
  validatorAt: (path: string) => Validator | undefined,
  log: Logger,
): Server {
  return createServer({ keepAliveTimeout, requestTimeout: 60_000 }, (request, response) => {
    const [path = ''] = (request.url ?? '').split('?');
    void answerTo(request, validatorAt(path))
      .catch((error: unknown) => {
        log.error({ error: messageOf(error) }, 'could not review an admission request');
        return { status: 500, text: 'the request could not be reviewed' };
      })
      .then((answer) => {
        if ('review' in answer) {
          response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer.review));
        } else {
          const headers = { 'content-type': 'text/plain; charset=utf-8', connection: 'close' };
          response.writeHead(answer.status, headers).end(`${answer.text}\n`);
        }
      });
  });
}
