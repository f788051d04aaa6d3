import { STATUS_CODES } from 'node:http';
import { z } from 'zod';
import { classOf } from '../errors.js';
import { Authenticator, isRefusal, type Outcome } from './authentication.js';
import type { Credential } from './credentials.js';
import { algorithmOf, contentDigest, isDigest } from './digest.js';
import { MiB, OciError, tooLarge } from './errors.js';
import { readJson } from './json.js';
import { Keychain, type KeychainOptions } from './keychain.js';
import { formatReference, type Reference } from './reference.js';
import { type Answer, type Call, nextUrl, Transport, type TransportOptions } from './transport.js';

export const descriptorSchema = z.object({
  digest: z.string(),
  mediaType: z.string().optional(),
  artifactType: z.string().optional(),
  size: z.number().optional(),
  annotations: z.record(z.string(), z.string()).nullish(),
  platform: z.object({ os: z.string(), architecture: z.string() }).partial().nullish(),
});

const imageSchema = z.object({ config: descriptorSchema, layers: z.array(descriptorSchema) });
const indexSchema = z.object({ manifests: z.array(descriptorSchema).optional() });
const tagsSchema = z.object({ tags: z.array(z.string()).nullish() });
const errorsSchema = z.object({ errors: z.array(z.object({ message: z.string() })) });

/** What a manifest says of a blob. */
export type ContentDescriptor = z.infer<typeof descriptorSchema>;

export interface Image extends z.infer<typeof imageSchema> {
  /** The digest of what the reference names, which is the index if there is one. */
  digest: string;
}

export interface OciClientOptions extends TransportOptions, KeychainOptions {
  /** Logs in to push, for reads too: some registries tell only a pusher that a repository is absent. */
  push?: boolean;
}

const manifestLimitBytes = 4 * MiB;
const maxPages = 100;
const manifestTypes = [
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.oci.image.index.v1+json',
  'application/vnd.docker.distribution.manifest.v2+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
].join(', ');

function detailOf({ status, body }: Answer): string {
  const plain = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  try {
    const [first] = readJson(body, errorsSchema, 'the error').errors;
    return first ? `${plain}: ${first.message.replace(/\s+/g, ' ').slice(0, 200)}` : plain;
  } catch {
    return plain;
  }
}

function failureOf({ answer, tried, problems }: Outcome, { what, upload }: Call): OciError {
  const detail = detailOf(answer);
  if (answer.status === 404 && !upload)
    return new OciError('ArtifactNotFound', `${what} was not found (${detail})`);
  if (!isRefusal(answer))
    return new OciError(
      'RegistryError',
      `the registry failed to ${upload ? 'take' : 'serve'} ${what} (${detail})`,
    );
  const sources = [...new Set(tried)].join(', ');
  const using = sources ? `with the credentials in ${sources}` : 'and no credentials were sent';
  const denied = `${upload ? 'write access' : 'access'} to ${what} was denied ${using} (${detail})`;
  return new OciError('RegistryDenied', [denied, ...problems].join('; '));
}

function verify(content: Buffer, expected: string, what: string): void {
  const actual = contentDigest(content, algorithmOf(expected));
  if (actual === expected) return;
  throw new OciError(
    'DigestMismatch',
    `digest mismatch: ${what} should hash to ${expected} but hashes to ${actual}`,
  );
}

export function checkedDigest(digest: string): string {
  if (isDigest(digest)) return digest;
  throw new OciError(
    'InvalidReference',
    `${JSON.stringify(digest.slice(0, 150))} is not a sha256 or sha512 digest`,
  );
}

/** For `.catch()`: only the registry's own "not found" means absent. */
export function ignoreMissing(error: unknown): undefined {
  if (classOf(error) === 'ArtifactNotFound') return undefined;
  throw error;
}

/** The tag under which a digest's attachments are kept, where a registry cannot list them. */
export const tagFor = (digest: string): string => digest.replace(':', '-');

/** Pulls from OCI registries. Whatever it returns has been checked against its digest. */
export class OciClient {
  private readonly transport: Transport;
  private readonly authenticator: Authenticator;
  private readonly keychain: Keychain;

  constructor({ ambient, google, loginTimeoutMs, push, ...transport }: OciClientOptions = {}) {
    this.transport = new Transport(transport);
    this.authenticator = new Authenticator(this.transport, push ? 'pull,push' : 'pull');
    this.keychain = new Keychain({ ambient, google, loginTimeoutMs });
  }

  /** Pulls an image's manifest. From an index, it picks the only entry or the one for linux/amd64. */
  async image(reference: Reference, credentials: Credential[] = []): Promise<Image> {
    const what = `the manifest of ${formatReference(reference)}`;
    const { content, digest } = await this.manifest(reference, credentials);
    const { manifests } = readJson(content, indexSchema, what);
    if (!manifests) return { ...readJson(content, imageSchema, what), digest };
    const entry =
      manifests.length === 1
        ? manifests[0]
        : manifests.find(({ platform }) => platform?.os === 'linux' && platform.architecture === 'amd64');
    if (!entry) throw new OciError('InvalidArtifact', `${what} is an index with no image for linux/amd64`);
    const chosen = await this.manifest({ ...reference, digest: checkedDigest(entry.digest) }, credentials);
    return { ...readJson(chosen.content, imageSchema, what), digest };
  }

  async manifest(
    reference: Reference,
    credentials: Credential[] = [],
  ): Promise<{ content: Buffer; digest: string }> {
    const what = formatReference(reference);
    const path = `manifests/${reference.digest ?? reference.tag ?? 'latest'}`;
    const call = { what, limitBytes: manifestLimitBytes, accept: manifestTypes };
    const answer = await this.get(reference, path, call, credentials);
    const expected = reference.digest ?? answer.header('docker-content-digest');
    if (expected) verify(answer.body, checkedDigest(expected), `the manifest of ${what}`);
    return { content: answer.body, digest: expected || contentDigest(answer.body) };
  }

  /** Looks a tag up with HEAD, which Docker Hub does not count as a pull. */
  async digest(reference: Reference, credentials: Credential[] = []): Promise<string> {
    if (reference.digest) return reference.digest;
    const call = { what: formatReference(reference), limitBytes: manifestLimitBytes, accept: manifestTypes };
    const path = `manifests/${reference.tag ?? 'latest'}`;
    // Some registries and proxies refuse HEAD, or leave the digest out.
    const answer = await this.get(reference, path, { ...call, head: true }, credentials).catch(
      (error: unknown) => {
        if (classOf(error) !== 'RegistryError') throw error;
      },
    );
    const digest = answer?.header('docker-content-digest');
    return digest ? checkedDigest(digest) : (await this.manifest(reference, credentials)).digest;
  }

  async tags(repository: Reference, credentials: Credential[] = []): Promise<string[]> {
    const what = `the tag list of ${repository.host}/${repository.path}`;
    const pages = await this.pages(repository, 'tags/list?n=1000', what, credentials);
    return pages.flatMap((page) => readJson(page, tagsSchema, what).tags ?? []);
  }

  /** Lists the manifests that are attached to a digest, such as its signatures. */
  async referrers(
    repository: Reference,
    digest: string,
    credentials: Credential[] = [],
  ): Promise<ContentDescriptor[]> {
    const what = `the list of what refers to ${repository.host}/${repository.path}@${checkedDigest(digest)}`;
    const byTag = async (): Promise<Buffer[]> => {
      const reference = { ...repository, tag: tagFor(digest), digest: undefined };
      const index = await this.manifest(reference, credentials).catch(ignoreMissing);
      return index ? [index.content] : [];
    };
    const pages = await this.pages(repository, `referrers/${digest}`, what, credentials).catch(
      async (error: unknown) => {
        // A registry without this API should answer 404, but some give another error.
        const tagged = await byTag();
        if (tagged.length === 0) ignoreMissing(error);
        return tagged;
      },
    );
    return pages.flatMap((page) => readJson(page, indexSchema, what).manifests ?? []);
  }

  /** Pulls a blob, and stops as soon as its declared or actual size exceeds the limit. */
  async blob(
    repository: Reference,
    { digest, size = 0 }: ContentDescriptor,
    limitBytes: number,
    credentials: Credential[] = [],
  ): Promise<Buffer> {
    const where = `${repository.host}/${repository.path}`;
    const what = `blob ${where}@${checkedDigest(digest)}`;
    if (size > limitBytes) throw tooLarge(what, limitBytes);
    const { body } = await this.get(repository, `blobs/${digest}`, { what, limitBytes }, credentials);
    verify(body, digest, `a blob of ${where}`);
    return body;
  }

  /** Makes one request for a repository, and throws unless it succeeds. Only the registry gets a login. */
  async send(repository: Reference, call: Call, given: Credential[]): Promise<Answer> {
    const outcome =
      call.url.origin === repository.origin
        ? await this.authenticator.send(
            call,
            repository,
            await this.keychain.candidatesFor(repository, given),
          )
        : { answer: await this.transport.send(call), tried: [], problems: [] };
    if (!(call.upload ? [201, 202] : [200]).includes(outcome.answer.status)) throw failureOf(outcome, call);
    return outcome.answer;
  }

  private async pages(
    repository: Reference,
    path: string,
    what: string,
    given: Credential[],
  ): Promise<Buffer[]> {
    const pages: Buffer[] = [];
    let url = new URL(`/v2/${repository.path}/${path}`, repository.origin);
    while (pages.length < maxPages) {
      const answer = await this.send(repository, { url, what, limitBytes: manifestLimitBytes }, given);
      pages.push(answer.body);
      const next = /<([^<>]*)>\s*;\s*rel="?next/.exec(answer.header('link') ?? '')?.[1];
      if (!next) return pages;
      url = nextUrl(next, url);
    }
    throw new OciError('LimitExceeded', `${what} has more than the limit of ${maxPages} pages`);
  }

  private get(
    repository: Reference,
    path: string,
    call: Omit<Call, 'url'>,
    given: Credential[],
  ): Promise<Answer> {
    const url = new URL(`/v2/${repository.path}/${path}`, repository.origin);
    return this.send(repository, { ...call, url }, given);
  }
}
