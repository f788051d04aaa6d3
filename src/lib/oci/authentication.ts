import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { digestOf } from '../digest.js';
import type { Found, Login } from './credentials.js';
import { MiB, OciError } from './errors.js';
import { readJson } from './json.js';
import type { Candidates } from './keychain.js';
import type { Repository } from './reference.js';
import { type Answer, type Call, nextUrl, type Transport } from './transport.js';

const tokenAnswer = z.object({ token: z.string().optional(), access_token: z.string().optional() });

export interface Outcome {
  answer: Answer;
  /** The sources whose logins were offered. */
  tried: string[];
  /** Why other sources gave none. */
  problems: string[];
}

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

  /** `actions` is what a token is asked for. */
  constructor(
    private readonly transport: Transport,
    private readonly actions: 'pull' | 'pull,push',
  ) {}

  /** Tries each candidate in turn. Unless a stored credential is among them, anonymous access comes last. */
  async send(call: Call, repository: Repository, { providers, stored }: Candidates): Promise<Outcome> {
    const key = digestOf(
      [repository.origin, repository.path, stored, providers.map(({ source }) => source)],
      64,
    );
    let answer = await this.transport.send({ ...call, authorization: this.accepted.get(key) });
    if (isRefusal(answer) && this.accepted.delete(key)) answer = await this.transport.send(call);
    const outcome: Outcome = { answer, tried: [], problems: [] };
    const demand = await this.demandIn(answer, repository, providers.length + stored.length > 0);
    if (!demand) return outcome;
    const challenge = bearerChallenge(demand.header('www-authenticate') ?? '');

    /** Returns whether the registry has stopped refusing. */
    const attempt = async (login?: Login, source?: string): Promise<boolean> => {
      if (source) outcome.tried.push(source);
      const authorization = challenge
        ? await this.bearer(challenge, repository, login)
        : login?.basic && `Basic ${login.basic}`;
      if (!authorization) return false;
      const next = await this.transport.send({ ...call, authorization });
      // The refusal of a login says more than that of an anonymous request after it.
      if (login || outcome.tried.length === 0 || !isRefusal(next)) outcome.answer = next;
      if (!isRefusal(next)) this.accepted.set(key, authorization);
      return !isRefusal(next);
    };

    for (const { source, sameOriginOnly, find } of providers) {
      const realm = sameOriginOnly && challenge && nextUrl(challenge.realm ?? '', new URL(repository.origin));
      const { login, problem }: Found =
        realm && realm.origin !== repository.origin
          ? { problem: `not sent to the token service ${realm.host}, which is another host` }
          : await find();
      if (!login) outcome.problems.push(`${source}: ${problem}`);
      else if (await attempt(login, source)) return outcome;
    }
    for (const credential of stored) if (await attempt(credential, credential.source)) return outcome;
    if (stored.length === 0) await attempt();
    return outcome;
  }

  /** The 401 that says how to log in. Only the registry itself may ask, never a host that it redirected to. */
  private async demandIn(
    answer: Answer,
    { origin }: Repository,
    canLogIn: boolean,
  ): Promise<Answer | undefined> {
    if (answer.origin !== origin) return undefined;
    // A registry may refuse an anonymous pull outright, and give its challenge only at the API's root.
    const root = { url: new URL('/v2/', origin), what: `the answer of ${origin}`, limitBytes: MiB };
    const demand = answer.status === 403 && canLogIn ? await this.transport.send(root) : answer;
    return demand.status === 401 && demand.origin === origin ? demand : undefined;
  }

  /** Returns a Bearer header, or undefined if the token service refuses the credential. */
  private async bearer(
    { realm = '', service }: Record<string, string | undefined>,
    { origin, path }: Repository,
    credential: Login | undefined,
  ): Promise<string | undefined> {
    if (credential?.registryToken) return `Bearer ${credential.registryToken}`;
    const url = nextUrl(realm, new URL(origin));
    const query = { ...(service && { service }), scope: `repository:${path}:${this.actions}` };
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
