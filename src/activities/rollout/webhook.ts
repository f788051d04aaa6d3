// Any part of a webhook's address may be its credential, so no error here quotes the address or another's text.
import { unescape } from 'node:querystring';
import { classOf, PawlError } from '../../lib/errors.js';
import { callHttp } from '../../lib/http-call.js';
import { idOf, kinds, secretText } from '../../lib/kube/objects.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';

const timeoutMs = 10_000;
const limitBytes = 1024 * 1024;

const failure = (message: string): PawlError => new PawlError('NotificationFailed', message);

export async function readAddress(
  client: KubeClient,
  namespace: string,
  { name, key }: { name: string; key: string },
): Promise<URL> {
  const fault = (problem: string): PawlError => failure(`Secret ${namespace}/${name} ${problem}`);
  const secret = await client.get<Secret>(idOf(kinds.Secret, name, namespace));
  if (!secret) throw fault('does not exist');
  // This also takes off a file's byte order mark.
  const text = secretText(secret, key)?.trim();
  if (text === undefined) throw fault(`has no key ${key}`);
  if (!/^https?:\/\/\S+$/i.test(text) || !URL.canParse(text))
    throw fault(`has no HTTP or HTTPS address under the key ${key}`);
  return new URL(text);
}

function unanswered(error: unknown): PawlError {
  if (classOf(error) === 'TimedOut') return failure(`the webhook did not answer in ${timeoutMs / 1000} s`);
  if (classOf(error) === 'LimitExceeded') return failure("the webhook's answer is over 1 MiB");
  const { code = 'no connection' } = ((error as Error).cause ?? {}) as { code?: string };
  return failure(`the webhook is unreachable: ${code}`);
}

export async function post(url: URL, body: object, signal?: AbortSignal): Promise<void> {
  const login = `${url.username}:${url.password}`;
  const headers = {
    'content-type': 'application/json',
    ...(login !== ':' && { authorization: `Basic ${Buffer.from(unescape(login)).toString('base64')}` }),
  };
  const call = { url, headers, body: JSON.stringify(body), timeoutMs, limitBytes, signal };
  const { status, text } = await callHttp({ ...call, method: 'POST' }).catch((error: unknown) => {
    throw unanswered(error);
  });
  if (status >= 200 && status < 300) return;
  // Slack names the cause in a word, such as `channel_is_archived`.
  const word = /^[a-z]+(_[a-z]+)+$/.test(text) && text.length < 50 && !url.href.includes(text);
  throw failure(`the webhook answered HTTP ${status}${word ? ` (${text})` : ''}`);
}
