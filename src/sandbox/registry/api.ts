import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { contentDigest } from '../../lib/oci/digest.js';
import type { Gate } from './gate.js';
import { refuse, send } from './replies.js';
import type { Store } from './store.js';

const route =
  /^\/v2\/(?<repository>.+)\/(?<area>blobs\/uploads|blobs(?!\/uploads)|manifests|tags(?=\/list$))\/(?<name>[^/]*)$/;

interface Exchange {
  request: IncomingMessage;
  response: ServerResponse;
  url: URL;
  repository: string;
  name: string;
}

/** The pull and push parts of the OCI distribution API. */
export class RegistryApi {
  private readonly uploads = new Map<string, Buffer>();

  constructor(
    private readonly store: Store,
    private readonly gate: Gate,
  ) {}

  async serve(request: IncomingMessage, response: ServerResponse, corrupt: boolean): Promise<void> {
    const url = new URL(request.url ?? '/', 'http://stand-in');
    if (url.pathname === '/token') return this.gate.issueToken(request, response, url);
    const { repository = '', area, name = '' } = route.exec(decodeURIComponent(url.pathname))?.groups ?? {};
    if (!this.gate.admits(request, response, repository)) return;
    if (url.pathname === '/v2/') return send(response, 200, {}, '{}');
    const exchange = { request, response, url, repository, name };
    if (area === 'blobs/uploads') return this.upload(exchange);
    if (area === 'tags') return this.listTags(exchange);
    if (area === 'manifests' && request.method === 'PUT') return this.putManifest(exchange);
    if (area && (request.method === 'GET' || request.method === 'HEAD'))
      return this.pull(exchange, area, corrupt);
    refuse(response, 404, 'UNSUPPORTED', 'the stand-in serves pulls and pushes only');
  }

  private listTags({ response, repository }: Exchange): void {
    const tags = this.store.tagsOf(repository);
    if (tags.length === 0) return refuse(response, 404, 'NAME_UNKNOWN', 'repository unknown');
    send(response, 200, {}, JSON.stringify({ name: repository, tags }));
  }

  private pull({ response, repository, name }: Exchange, area: string, corrupt: boolean): void {
    const stored = this.store.get(`${repository}/${area}/${name}`);
    const what = area === 'blobs' ? 'blob' : 'manifest';
    if (!stored) return refuse(response, 404, `${what.toUpperCase()}_UNKNOWN`, `${what} unknown`);
    const headers = { 'content-type': stored.mediaType, 'docker-content-digest': stored.digest };
    send(response, 200, headers, corrupt ? Buffer.alloc(stored.content.length, '#') : stored.content);
  }

  private async putManifest({ request, response, repository, name }: Exchange): Promise<void> {
    const content = await buffer(request);
    const digest = contentDigest(content);
    const paths = [name, digest].map((reference) => `${repository}/manifests/${reference}`);
    this.store.put(paths, content, request.headers['content-type'] ?? '');
    send(response, 201, { location: `/v2/${paths[1]}`, 'docker-content-digest': digest });
  }

  private async upload({ request, response, url, repository, name }: Exchange): Promise<void> {
    const id = name || randomUUID();
    const before = name ? this.uploads.get(id) : Buffer.alloc(0);
    if (!before) return refuse(response, 404, 'BLOB_UPLOAD_UNKNOWN', 'upload unknown');
    const content = Buffer.concat([before, await buffer(request)]);
    const digest = url.searchParams.get('digest');
    if (!digest) {
      this.uploads.set(id, content);
      const range = `0-${Math.max(content.length - 1, 0)}`;
      return send(response, 202, { location: `/v2/${repository}/blobs/uploads/${id}`, range });
    }
    this.uploads.delete(id);
    if (digest !== contentDigest(content)) return refuse(response, 400, 'DIGEST_INVALID', 'wrong digest');
    this.store.put([`${repository}/blobs/${digest}`], content, 'application/octet-stream');
    send(response, 201, { location: `/v2/${repository}/blobs/${digest}`, 'docker-content-digest': digest });
  }
}
