import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { digestOf } from '../digest.js';
import type { Credential } from './credentials.js';
import { MiB, OciError } from './errors.js';
import { readJson } from './json.js';
import type { Repository } from './reference.js';
import { type Answer, type Call, nextUrl, type Transport } from './transport.js';

const tokenAnswer = z.object({ token: z.string().optional(), access_token: z.string().optional() });

export const isRefusal = ({ status }: Answer): boolean => status === 401 || status === 403;

/** The parameters of the Bearer challenge in a `WWW-Authenticate` header, if it has one. */
function bearerChallenge(header: string): Record<string, string | undefined> | undefined {
  const parameters = /(?:^|,)\s*bearer\s(.*)/i.exec(header)?.[1];
  if (parameters === undefined) return undefined;
  const pairs = [...parameters.matchAll(/(?:^|[\s,])(\w+)=(?:"([^"]*)"|([^\s,]*))/g)];
  // Reversed, so that a later challenge's `realm` does not replace this one's.
  return Object.fromEntries(
    pairs.reverse().map(([, key, quoted, bare]) => [key?.toLowerCase(), quoted ?? bare]),
  );
}

/** Answers a registry's authentication challenges, and reuses an accepted header until it is refused. */
export class Authenticator {
  private readonly accepted = new LRUCache<string, string>({ max: 1000 });

  constructor(private readonly transport: Transport) {}

  /** Tries each credential in turn, or anonymous access if there are none. Returns the last answer. */
  async send(call: Call, repository: Repository, credentials: Credential[]): Promise<Answer> {
    const key = digestOf([repository.origin, repository.path, credentials], 64);
    let answer = await this.transport.send({ ...call, authorization: this.accepted.get(key) });
    if (isRefusal(answer) && this.accepted.delete(key)) answer = await this.transport.send(call);
    // Only the registry itself gets credentials, never a host that it redirected to.
    if (answer.status !== 401 || answer.origin !== repository.origin) return answer;

    const challenge = bearerChallenge(answer.header('www-authenticate') ?? '');
    for (const credential of credentials.length > 0 ? credentials : [undefined]) {
      const authorization = challenge
        ? await this.bearer(challenge, repository, credential)
        : credential?.basic && `Basic ${credential.basic}`;
      if (!authorization) continue;
      answer = await this.transport.send({ ...call, authorization });
      if (isRefusal(answer)) continue;
      this.accepted.set(key, authorization);
      break;
    }
    return answer;
  }

  /** Returns a Bearer header, or undefined if the token service refuses the credential. */
  private async bearer(
    { realm = '', service }: Record<string, string | undefined>,
    { origin, path }: Repository,
    credential: Credential | undefined,
  ): Promise<string | undefined> {
    if (credential?.registryToken) return `Bearer ${credential.registryToken}`;
    const url = nextUrl(realm, new URL(origin));
    const query = { ...(service && { service }), scope: `repository:${path}:pull` };
    const call: Call = { url, what: `the answer of token service ${url.host}`, limitBytes: MiB };
    if (credential?.identityToken) {
      const grant = {
        grant_type: 'refresh_token',
        refresh_token: credential.identityToken,
        client_id: 'pawl',
      };
      call.form = new URLSearchParams({ ...query, ...grant });
    } else {
      for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
      call.authorization = credential?.basic && `Basic ${credential.basic}`;
    }
    const answer = await this.transport.send(call);
    if (isRefusal(answer) || answer.status === 400) return undefined;
    if (answer.status !== 200) {
      throw new OciError('RegistryError', `token service ${url.host} answered ${answer.status}`);
    }
    const { token, access_token } = readJson(answer.body, tokenAnswer, call.what);
    if (!token && !access_token) throw new OciError('RegistryError', `${call.what} holds no token`);
    return `Bearer ${token || access_token}`;
  }
}
