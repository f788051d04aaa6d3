import { setImmediate } from 'node:timers/promises';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { type Contents, readContents } from '../../operations/packages/rules/contents.js';
import { annotations } from '../../operations/packages/rules/names.js';
import type { PackageKind, Revision, SharedSpec } from '../../operations/packages/rules/types.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { decodeText, eachManifest } from '../../lib/kube/yaml.js';
import { unlessAborted } from '../../lib/timing.js';
import { PullCache, type Pulled } from '../../lib/oci/cache.js';
import type { OciClient } from '../../lib/oci/client.js';
import { type Credential, credentialsInSecret } from '../../lib/oci/credentials.js';
import { MiB, OciError } from '../../lib/oci/errors.js';
import { canonicalHost, formatReference, parseReference, type Reference } from '../../lib/oci/reference.js';
import { pullPackageStream } from '../../lib/oci/xpkg.js';

interface ImagesDeps {
  client: OciClient;
  cluster: KubeClient;
  /** Where pull Secrets are. */
  namespace: string;
  defaultRegistry: string;
  /** Returns the current caller's abort signal. */
  signal?: () => AbortSignal | undefined;
}

/** Resolves package images to digests, and pulls their contents. */
export class PackageImages {
  private readonly streams: PullCache<KubeObject[]>;

  constructor(private readonly deps: ImagesDeps) {
    this.streams = new PullCache({ maxBytes: 256 * MiB, signal: deps.signal });
  }

  parse(image: string): Reference {
    return parseReference(image, this.deps.defaultRegistry);
  }

  /** Returns the image name with its registry spelled out, as a kubelet needs it. */
  fullName(image: string): string {
    return formatReference(this.parse(image));
  }

  /** The repository alone, so that two versions of one package compare equal. */
  sourceOf(image: string): string {
    const { host, path } = this.parse(image);
    return `${canonicalHost(host)}/${path}`;
  }

  async digestOf(image: string, spec: SharedSpec): Promise<string> {
    const reference = this.parse(image);
    if (reference.digest) return reference.digest;
    const resolving = this.deps.client.manifest(reference, await this.credentials(spec));
    return (await unlessAborted(resolving, this.deps.signal?.())).digest;
  }

  /** Pulled by digest, so a tag that has moved since does not change what a revision holds. */
  async contents({ metadata, spec }: Revision, kind: PackageKind): Promise<Contents> {
    const digest = metadata.annotations?.[annotations.digest] ?? (await this.digestOf(spec.image, spec));
    const key = `${this.sourceOf(spec.image)}@${digest}`;
    const cached = this.streams.peek(key);
    if (cached) return readContents(cached, kind);
    const credentials = await this.credentials(spec);
    const pull = (): Promise<Pulled<KubeObject[]>> =>
      this.pull({ ...this.parse(spec.image), digest }, credentials);
    return readContents(await this.streams.get(key, pull), kind);
  }

  private async pull(reference: Reference, credentials: Credential[]): Promise<Pulled<KubeObject[]>> {
    const stream = await pullPackageStream(this.deps.client, reference, credentials);
    const objects: KubeObject[] = [];
    for (const object of eachManifest(decodeText(stream), { source: 'package.yaml' })) {
      objects.push(object);
      // A large provider takes many seconds to parse, and the worker has to heartbeat meanwhile.
      await setImmediate();
    }
    return { value: objects, bytes: stream.length };
  }

  private async credentials({ packagePullSecrets = [] }: SharedSpec): Promise<Credential[]> {
    const { cluster, namespace } = this.deps;
    const read = async (name: string): Promise<Credential[]> => {
      const secret = await cluster.get<Secret>(idOf(kinds.Secret, name, namespace));
      if (!secret)
        throw new OciError('InvalidCredentials', `pull Secret ${namespace}/${name} does not exist`);
      return credentialsInSecret(secret);
    };
    return (
      await Promise.all(packagePullSecrets.filter(({ name }) => name).map(({ name }) => read(name)))
    ).flat();
  }
}
