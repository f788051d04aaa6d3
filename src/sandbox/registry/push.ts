import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { contentDigest } from '../../lib/oci/digest.js';
import { basicHeader } from './gate.js';

export interface Login {
  username: string;
  password: string;
}

export interface Pushed {
  mediaType: string;
  digest: string;
  size: number;
  annotations?: Record<string, string>;
}

export const manifestType = 'application/vnd.oci.image.manifest.v1+json';
export const indexType = 'application/vnd.oci.image.index.v1+json';

/** The same files always give the same bytes, and so the same digest. */
export function tarOf(files: Record<string, string | Buffer>): Promise<Buffer> {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) archive.entry({ name, mtime: new Date(0) }, content);
  archive.finalize();
  return buffer(archive);
}

/** Pushes to one repository through the standard API, so it works against real registries too. */
export class Pusher {
  private readonly base: string;
  private authorization: string | undefined;

  /** `registryUrl` has a scheme, and may have a path under which `repository` lies. */
  constructor(
    registryUrl: string,
    repository: string,
    private readonly login?: Login,
  ) {
    const { origin, pathname } = new URL(registryUrl);
    this.base = `${origin}/v2${pathname.replace(/\/$/, '')}/${repository}`;
  }

  async blob(mediaType: string, content: Buffer | string): Promise<Pushed> {
    const digest = contentDigest(content);
    const opened = await this.send('POST', `${this.base}/blobs/uploads/`);
    const location = new URL(opened.get('location') ?? '', this.base);
    location.searchParams.set('digest', digest);
    await this.send('PUT', location.href, content);
    return { mediaType, digest, size: Buffer.byteLength(content) };
  }

  /** Pushes an image manifest or an index; by its digest if no tag is given. */
  async manifest(manifest: { mediaType: string; [field: string]: unknown }, tag?: string): Promise<Pushed> {
    const content = JSON.stringify({ schemaVersion: 2, ...manifest });
    const digest = contentDigest(content);
    await this.send('PUT', `${this.base}/manifests/${tag ?? digest}`, content, manifest.mediaType);
    return { mediaType: manifest.mediaType, digest, size: Buffer.byteLength(content) };
  }

  private async send(
    method: string,
    url: string,
    body: Buffer | string = '',
    type = 'application/octet-stream',
  ): Promise<Headers> {
    const attempt = (): Promise<Response> =>
      fetch(url, {
        method,
        body,
        headers: { 'content-type': type, ...(this.authorization && { authorization: this.authorization }) },
        signal: AbortSignal.timeout(60_000),
      });
    let response = await attempt();
    if (response.status === 401 && this.login) {
      await response.body?.cancel();
      this.authorization = await answer(response.headers.get('www-authenticate') ?? '', this.login);
      response = await attempt();
    }
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${url} was answered with ${response.status}: ${text}`);
    return response.headers;
  }
}

async function answer(challenge: string, login: Login): Promise<string> {
  if (!/^bearer /i.test(challenge)) return basicHeader(login);
  const { realm, ...query } = Object.fromEntries(
    [...challenge.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)),
  );
  const response = await fetch(`${realm}?${new URLSearchParams(query)}`, {
    headers: { authorization: basicHeader(login) },
  });
  return `Bearer ${((await response.json()) as { token?: string }).token}`;
}
