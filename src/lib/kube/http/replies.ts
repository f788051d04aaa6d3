import { clip } from '../../text.js';
import { ApiError } from '../errors.js';
import { isRecord } from '../../json.js';

const maxMessageLength = 700;

export interface Call {
  /** Describes the call, and starts every error message. */
  subject: string;
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  accept?: string;
  contentType?: string;
  body?: unknown;
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface Reply {
  status: number;
  headers: Record<string, string | string[] | undefined>;
  /** Parsed if it is JSON, else text. */
  body: unknown;
}

interface Status {
  reason?: string;
  message?: string;
  details?: { name?: string; retryAfterSeconds?: number };
}

export const statusIn = ({ body }: Pick<Reply, 'body'>): Status | undefined =>
  isRecord(body) && body.kind === 'Status' ? body : undefined;

/** Returns the body of a successful reply, and throws for any other. */
export function bodyOf<T>(call: Call, reply: Reply): T {
  if (reply.status >= 200 && reply.status < 300) return reply.body as T;
  throw errorOf(call, reply);
}

/** The error for a reply that is not from Kubernetes, such as a proxy's page. It always counts as 502. */
export const notKubernetes = (subject: string, status: number): ApiError =>
  new ApiError(502, 'BadGateway', `${subject}: the answer (HTTP ${status}) is not a Kubernetes API answer`);

/** Reads the Retry-After header. An error inside a watch has no headers, so its Status gives the delay. */
export function retryAfterMsOf(reply: Reply): number | undefined {
  const given = String(reply.headers['retry-after'] ?? statusIn(reply)?.details?.retryAfterSeconds);
  const ms = Number.isNaN(Number(given)) ? Date.parse(given) - Date.now() : Number(given) * 1000;
  return Number.isNaN(ms) ? undefined : Math.max(0, ms);
}

export function errorOf(call: Call, reply: Reply): ApiError {
  const status = statusIn(reply);
  if (!status && reply.status === 404) return notKubernetes(call.subject, reply.status);
  const secrets = /\/secrets(\/|\?|$)/.test(call.path) ? valuesIn(call.body, false) : [];
  const message = status?.message ? scrub(String(status.message), secrets) : `HTTP ${reply.status}`;
  return new ApiError(reply.status, status?.reason ?? '', `${clip(call.subject, 400)}: ${message}`, {
    hasStatus: !!status,
    retryAfterMs: retryAfterMsOf(reply),
  });
}

/** The values of a Secret, or of a patch to one. */
function valuesIn(value: unknown, secret: boolean): string[] {
  if (value === null || value === undefined) return [];
  if (typeof value !== 'object') return secret ? [String(value as string | number)] : [];
  return Object.entries(value).flatMap(([key, child]) =>
    valuesIn(child, secret || ['data', 'stringData', 'value'].includes(key)),
  );
}

/** Removes object content from a message, because the API server and webhooks echo what they refuse. */
export function scrub(message: string, secrets: string[] = []): string {
  const text = secrets
    .flatMap(spellingsOf)
    .sort((a, b) => b.length - a.length)
    .reduce(redact, message)
    .slice(0, 100_000)
    .replace(/\n@@ .*/s, '')
    .replace(/"(?:[^"\\]|\\.)*(?:"|\\?$)/gs, (quoted) =>
      quoted.length > 260 || /^"\[?\{|map\[/.test(quoted) ? '"…"' : quoted,
    );
  return clip(withoutStructures(text).replace(/\s+/g, ' ').trim(), maxMessageLength);
}

function spellingsOf(value: string): string[] {
  const plain = [value, Buffer.from(value, 'base64').toString()].map((text) => text.trim());
  const escaped = plain.map((text) => JSON.stringify(text).slice(1, -1));
  return [...new Set([...plain, ...escaped, Buffer.from(value).toString('base64')])].filter(Boolean);
}

/** A short value is hidden only where it stands alone, or a value of "a" would wreck the message. */
function redact(text: string, secret: string): string {
  if (secret.length >= 6) return text.replaceAll(secret, '[redacted]');
  const literal = secret.replace(/[^\w\s]/g, '\\$&');
  return text.replace(new RegExp(`(?<![\\w-])${literal}(?![\\w-])`, 'g'), '[redacted]');
}

/** Drops JSON objects and lists, and Go's printed structs and maps. */
function withoutStructures(text: string): string {
  let kept = '';
  let depth = 0;
  const tokens = /"(?:[^"\\]|\\.)*"|\{\d*,?\d*\}|map\[|./gs;
  for (const { 0: token, index } of text.matchAll(tokens)) {
    const opensList = token === '[' && (depth > 0 || text.endsWith('value: ', index));
    if (token === '{' || token === 'map[' || opensList) {
      if (depth++ === 0) kept += '{…}';
    } else if (depth === 0) kept += token;
    else if (token === '}' || token === ']') depth -= 1;
  }
  return kept;
}
