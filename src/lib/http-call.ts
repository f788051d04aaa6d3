import { Agent, EnvHttpProxyAgent, request } from 'undici';
import { messageOf, PawlError } from './errors.js';
import { systemLookup as lookup } from './lookup.js';
import { isLoopback } from './oci/reference.js';
import { unlessAborted } from './timing.js';

export interface HttpCall {
  url: URL;
  method: 'GET' | 'POST';
  headers?: Record<string, string>;
  body?: string;
  /** PEM certificates to trust in place of the system's. */
  ca?: string;
  /** For the whole call, with its answer. */
  timeoutMs: number;
  limitBytes: number;
  signal?: AbortSignal;
}

/** Node reports a host whose addresses all refuse with an empty message. */
export const causeOf = (error: unknown): string =>
  error instanceof AggregateError ? causeOf(error.errors[0]) : messageOf(error).trim();

/** One request to an address that a user gave. It follows no redirect, and its errors name only the host. */
export async function callHttp(call: HttpCall): Promise<{ status: number; text: string }> {
  const { url, method, body, ca, timeoutMs, limitBytes } = call;
  const options = { connect: { lookup, ca, timeout: timeoutMs } };
  const dispatcher = isLoopback(url)
    ? new Agent(options)
    : new EnvHttpProxyAgent({ ...options, proxyTls: { lookup }, requestTls: { ca } });
  const late = AbortSignal.timeout(timeoutMs);

  async function exchange(): Promise<{ status: number; text: string }> {
    const headers = { 'user-agent': 'pawl', ...call.headers };
    const answer = await request(url, { dispatcher, method, headers, body });
    const chunks: Buffer[] = [];
    let size = 0;
    for await (const chunk of answer.body as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > limitBytes)
        throw new PawlError('LimitExceeded', `the answer of ${url.host} is over ${limitBytes} bytes`);
      chunks.push(chunk);
    }
    return { status: answer.statusCode, text: new TextDecoder().decode(Buffer.concat(chunks)) };
  }

  try {
    return await unlessAborted(unlessAborted(exchange(), late), call.signal);
  } catch (error) {
    if (error instanceof PawlError || call.signal?.aborted) throw error;
    if (late.aborted) throw new PawlError('TimedOut', `${url.host} did not answer in ${timeoutMs / 1000} s`);
    throw new PawlError('Unreachable', `${url.host} is unreachable: ${causeOf(error)}`, { cause: error });
  } finally {
    dispatcher.destroy().catch(() => undefined);
  }
}
