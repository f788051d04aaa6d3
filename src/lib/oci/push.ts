import type { ContentDescriptor, OciClient } from './client.js';
import type { Credential } from './credentials.js';
import { contentDigest } from './digest.js';
import { MiB, OciError } from './errors.js';
import type { Reference } from './reference.js';
import { type Answer, nextUrl } from './transport.js';

export const manifestType = 'application/vnd.oci.image.manifest.v1+json';

export interface Blob {
  mediaType: string;
  content: Buffer | string;
}

export interface Artifact {
  config: Blob;
  layers: Blob[];
}

type Described = Required<Pick<ContentDescriptor, 'mediaType' | 'digest' | 'size'>>;

export const describeBlob = ({ mediaType, content }: Blob): Described => ({
  mediaType,
  digest: contentDigest(content),
  size: Buffer.byteLength(content),
});

/** Pushes to one repository. The client needs its option `push`. */
export class Pusher {
  constructor(
    private readonly client: OciClient,
    private readonly repository: Reference,
    private readonly credentials: Credential[],
  ) {}

  async blob(mediaType: string, content: Buffer | string): Promise<Described> {
    const described = describeBlob({ mediaType, content });
    const uploads = this.urlOf('blobs/uploads/');
    const opened = await this.send('POST', uploads, '');
    const location = opened.header('location');
    if (!location) throw new OciError('RegistryError', `${uploads.host} did not say where to upload`);
    const url = nextUrl(location, new URL(uploads.pathname, opened.origin));
    // The query may be signed, so it is not encoded anew.
    url.search += `${url.search && '&'}digest=${encodeURIComponent(described.digest)}`;
    await this.send('PUT', url, content);
    return described;
  }

  /** Pushes an image manifest or an index; by its digest if no tag is given. */
  async manifest(
    manifest: { mediaType: string; [field: string]: unknown },
    tag?: string,
  ): Promise<Described> {
    const { mediaType } = manifest;
    const content = JSON.stringify({ schemaVersion: 2, ...manifest });
    const described = describeBlob({ mediaType, content });
    await this.send('PUT', this.urlOf(`manifests/${tag ?? described.digest}`), content, mediaType);
    return described;
  }

  /** Pushes an artifact's blobs, and returns the manifest that is still to be pushed. */
  async blobsOf({
    config,
    layers,
  }: Artifact): Promise<{ mediaType: string; config: Described; layers: Described[] }> {
    for (const { mediaType, content } of [...layers, config]) await this.blob(mediaType, content);
    return { mediaType: manifestType, config: describeBlob(config), layers: layers.map(describeBlob) };
  }

  private urlOf(path: string): URL {
    return new URL(`/v2/${this.repository.path}/${path}`, this.repository.origin);
  }

  private send(
    method: 'POST' | 'PUT',
    url: URL,
    content: Buffer | string,
    type = 'application/octet-stream',
  ): Promise<Answer> {
    const { host, path } = this.repository;
    const upload = { method, type, content: Buffer.from(content) };
    const call = { url, upload, what: `${host}/${path}`, limitBytes: MiB };
    return this.client.send(this.repository, call, this.credentials);
  }
}
