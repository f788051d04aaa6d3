import type { LookupFunction } from 'node:net';
import { Agent, type Dispatcher, EnvHttpProxyAgent, request } from 'undici';
import { causeOf } from '../http-call.js';
import { systemLookup } from '../lookup.js';
import { unlessAborted } from '../timing.js';
import { KiB, OciError, tooLarge } from './errors.js';
import { isLoopback } from './reference.js';
import { collect, limited } from './streams.js';

export interface TransportOptions {
  /** How long a server may stay silent, before or during its answer. Default 10 s. */
  silenceMs?: number;
  /** Deadline of one request, with its download and redirects. Default 2 minutes. */
  timeoutMs?: number;
  /** Default: `HTTP_PROXY`, `HTTPS_PROXY` and `NO_PROXY`. Loopback is never proxied. */
  proxy?: Pick<EnvHttpProxyAgent.Options, 'httpProxy' | 'httpsProxy' | 'noProxy'>;
  /** Finds a name's addresses. Default `systemLookup`. */
  lookup?: LookupFunction;
}

export interface Call {
  url: URL;
  /** Names the content in messages. URLs are never quoted: a redirect's query is a credential. */
  what: string;
  limitBytes: number;
  accept?: string;
  authorization?: string;
  /** Asks for the headers alone. */
  head?: boolean;
  /** Makes the request a POST. */
  form?: URLSearchParams;
  upload?: { method: 'POST' | 'PUT'; type: string; content: Buffer };
}

export interface Answer {
  status: number;
  /** The origin that answered, after redirects. */
  origin: string;
  header(name: string): string | undefined;
  body: Buffer;
}

const maxRedirects = 10;
const redirects = [301, 302, 303, 307, 308];

/** Resolves a URL that a server named. An HTTPS server may not send Pawl to plain HTTP. */
export function nextUrl(location: string, from: URL): URL {
  const url = URL.canParse(location, from.href) ? new URL(location, from) : undefined;
  if (url && (url.protocol === 'https:' || url.protocol === from.protocol)) return url;
  throw new OciError('RegistryError', `${from.host} pointed to an address that is not HTTPS`);
}

/** Makes HTTP requests with limits on time, size and redirects. */
export class Transport {
  private readonly direct: Dispatcher;
  private readonly proxied: Dispatcher;
  private readonly silenceMs: number;
  private readonly timeoutMs: number;

  constructor({
    silenceMs = 10_000,
    timeoutMs = 120_000,
    proxy,
    lookup = systemLookup,
  }: TransportOptions = {}) {
    const options = { connectTimeout: silenceMs, bodyTimeout: silenceMs, connect: { lookup } };
    this.direct = new Agent(options);
    this.proxied = new EnvHttpProxyAgent({ ...options, proxyTls: { lookup }, ...proxy });
    this.silenceMs = silenceMs;
    this.timeoutMs = timeoutMs;
  }

  async send(call: Call): Promise<Answer> {
    const deadline = Date.now() + this.timeoutMs;
    let { url } = call;
    for (let hop = 0; hop <= maxRedirects; hop++) {
      // Credentials are for the origin that asked for them, not for the storage that it redirects to.
      const secrets = url.origin === call.url.origin ? {} : { authorization: undefined, form: undefined };
      const answer = await this.exchange({ ...call, ...secrets, url }, deadline);
      const location = answer.header('location');
      if (!redirects.includes(answer.status) || !location) return answer;
      url = nextUrl(location, url);
    }
    throw new OciError('RegistryError', `${call.url.host} redirected more than ${maxRedirects} times`);
  }

  private async exchange(call: Call, deadline: number): Promise<Answer> {
    const { url, accept, authorization, form, upload, what, limitBytes } = call;
    const controller = new AbortController();
    const abortIn = (ms: number, cause: string): NodeJS.Timeout =>
      setTimeout(() => controller.abort(new Error(cause)), ms);
    // A server says nothing while it receives.
    const silence = upload?.content.length
      ? undefined
      : abortIn(this.silenceMs, `no answer within ${this.silenceMs / 1000} s`);
    const transfer = upload ? 'upload' : 'download';
    const overall = abortIn(deadline - Date.now(), `the ${transfer} took over ${this.timeoutMs / 1000} s`);
    try {
      const sent = request(url, {
        dispatcher: isLoopback(url) ? this.direct : this.proxied,
        method: form ? 'POST' : (upload?.method ?? (call.head ? 'HEAD' : 'GET')),
        body: form?.toString() ?? upload?.content,
        headers: {
          'user-agent': 'pawl',
          accept,
          authorization,
          'content-type': form ? 'application/x-www-form-urlencoded' : upload?.type,
        },
        signal: controller.signal,
      });
      const { statusCode: status, headers, body } = await unlessAborted(sent, controller.signal);
      clearTimeout(silence);
      const answer = { status, origin: url.origin, header: (name: string) => headers[name]?.toString() };
      if (status !== 200) {
        // An error page only adds detail, so one that is long or cut off must not hide the status.
        const page = await collect(limited(body, 64 * KiB, what)).catch(() => Buffer.alloc(0));
        // The page is quoted in errors, so one that repeats the token is dropped.
        const token = authorization?.replace(/^\S+ /, '');
        return { ...answer, body: token && page.includes(token) ? Buffer.alloc(0) : page };
      }
      if (Number(headers['content-length']) > limitBytes) {
        await body.dump({ limit: 1 });
        throw tooLarge(what, limitBytes);
      }
      return { ...answer, body: await collect(limited(body, limitBytes, what)) };
    } catch (error) {
      if (error instanceof OciError) throw error;
      throw new OciError(
        'RegistryUnreachable',
        `registry ${url.host} is unreachable: ${causeOf(error)}`,
        error,
      );
    } finally {
      clearTimeout(silence);
      clearTimeout(overall);
    }
  }
}
