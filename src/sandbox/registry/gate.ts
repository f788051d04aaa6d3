import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { refuse, send } from './replies.js';

export interface RegistryAuth {
  /** `basic` wants the password on every request; `token` trades it for a bearer token at `/token`. */
  type: 'basic' | 'token';
  username: string;
  password: string;
}

const basicHeader = ({ username, password }: { username: string; password: string }): string =>
  `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;

/** The stand-in registry's authentication. A token is good for the one repository that it was asked for. */
export class Gate {
  private readonly scopes = new Map<string, string>();

  constructor(private auth: RegistryAuth | undefined) {}

  /** Also revokes every token. */
  change(auth: RegistryAuth | undefined): void {
    this.auth = auth;
    this.scopes.clear();
  }

  issueToken(request: IncomingMessage, response: ServerResponse, url: URL): void {
    if (!this.auth || request.headers.authorization !== basicHeader(this.auth)) {
      return refuse(response, 401, 'UNAUTHORIZED', 'wrong user name or password');
    }
    const token = randomUUID();
    this.scopes.set(`Bearer ${token}`, url.searchParams.get('scope') ?? '');
    send(response, 200, {}, JSON.stringify({ token, expires_in: 300 }));
  }

  /** Answers with a challenge if the request may not go on. */
  admits(request: IncomingMessage, response: ServerResponse, repository: string): boolean {
    const { auth } = this;
    const given = request.headers.authorization ?? '';
    if (!auth) return true;
    const scope = `repository:${repository}:`;
    if (auth.type === 'basic' ? given === basicHeader(auth) : this.scopes.get(given)?.startsWith(scope))
      return true;
    const actions = request.method === 'GET' || request.method === 'HEAD' ? 'pull' : 'pull,push';
    response.setHeader(
      'www-authenticate',
      auth.type === 'basic'
        ? 'Basic realm="stand-in"'
        : `Bearer realm="http://${request.headers.host}/token",service="stand-in",scope="${scope}${actions}"`,
    );
    refuse(response, 401, 'UNAUTHORIZED', 'authentication required');
    return false;
  }
}
