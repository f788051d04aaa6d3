// Makes the calls of a wave's checks.
import { digestOf } from '../../lib/digest.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import { callHttp, type HttpCall } from '../../lib/http-call.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { clip } from '../../lib/text.js';
import {
  judgeCall,
  judgeQuery,
  type Measurement,
  unknown,
} from '../../operations/rollout/rules/checks/answers.js';
import { fillQuery, fillUrl } from '../../operations/rollout/rules/checks/placeholders.js';
import type { DueCheck } from '../../operations/rollout/rules/checks/review.js';
import { type Credentials, readCredentials } from './check-credentials.js';

/** Enough for one series of each of 10,000 clusters. */
const limitBytes = 4 * 1024 * 1024;
const longestUrl = 8000;
const longestMessage = 300;

export type Measure = (due: DueCheck) => Promise<Measurement>;

function requestFor({ check, subject }: DueCheck): Pick<HttpCall, 'url' | 'method' | 'headers' | 'body'> {
  const { prometheus, http } = check;
  if (prometheus)
    return {
      url: new URL(`${prometheus.address.replace(/\/+$/, '')}/api/v1/query`),
      method: 'POST',
      headers: { 'content-type': 'application/x-www-form-urlencoded' },
      body: new URLSearchParams({ query: fillQuery(prometheus.query, subject) }).toString(),
    };
  const url = new URL(fillUrl(http!.url, subject));
  if (url.href.length > longestUrl)
    throw new PawlError('LimitExceeded', `its address is over ${longestUrl} characters: POST the clusters`);
  if (http!.method === 'GET') return { url, method: 'GET' };
  const headers = { 'content-type': 'application/json' };
  return { url, method: 'POST', headers, body: JSON.stringify(subject) };
}

/** Serves one round, in which it makes each call only once. It rejects only if `signal` aborts. */
export function measurer(client: KubeClient, namespace: string, signal?: AbortSignal): Measure {
  async function measure(due: DueCheck): Promise<Measurement> {
    const { secretRef, prometheus, http, timeout: timeoutMs } = due.check;
    let credentials: Credentials = { headers: {}, secrets: [] };
    let found: Measurement;
    try {
      if (secretRef) credentials = await readCredentials(client, namespace, secretRef.name);
      const request = requestFor(due);
      const headers = { ...credentials.headers, ...request.headers };
      const answer = await callHttp({
        ...request,
        headers,
        ca: credentials.ca,
        timeoutMs,
        limitBytes,
        signal,
      });
      found = prometheus ? judgeQuery(prometheus, answer) : judgeCall(http!, answer);
    } catch (error) {
      signal?.throwIfAborted();
      found = unknown(messageOf(error));
    }
    // A server may repeat the credentials in what it answers.
    const message = credentials.secrets
      .toSorted((a, b) => b.length - a.length)
      .reduce((text, secret) => text.replaceAll(secret, '***'), found.message);
    return { ...found, message: clip(message.replace(/\p{Cc}+/gu, ' '), longestMessage) };
  }

  const made = new Map<string, Promise<Measurement>>();
  return (due) => {
    const key = digestOf(due);
    const measurement = made.get(key) ?? measure(due);
    made.set(key, measurement);
    return measurement;
  };
}
