import { setImmediate } from 'node:timers/promises';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { type Contents, readContents } from '../../operations/packages/rules/contents.js';
import {
  imageConfigKind,
  type Route,
  routeOf,
  stampAnnotation,
} from '../../operations/packages/rules/image-configs.js';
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
import { digestOf } from '../../lib/digest.js';
import { listServed } from '../../lib/kube/client.js';
import { type Keys, readKeys, verifyImage } from './signatures.js';

interface ImagesDeps {
  client: OciClient;
  cluster: KubeClient;
  /** Where pull Secrets are. */
  namespace: string;
  defaultRegistry: string;
  /** Returns the current caller's abort signal. */
  signal?: () => AbortSignal | undefined;
}

export interface Admission extends Route {
  /** What a pod runs. */
  podImage: string;
  /** Identifies the terms that were met. Absent if no ImageConfig applies. */
  stamp?: string;
}

/** The only way to a package's image, so that every look-up and pull obeys the ImageConfigs. */
export class PackageImages {
  private readonly streams: PullCache<KubeObject[]>;
  /** Each passed check counts as one byte. */
  private readonly verified: PullCache<true>;

  constructor(private readonly deps: ImagesDeps) {
    this.streams = new PullCache({ maxBytes: 256 * MiB, signal: deps.signal });
    this.verified = new PullCache({ maxBytes: 10_000, ttlMs: 10 * 60_000, signal: deps.signal });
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

  /** What the ImageConfigs say of an image. It asks no registry, and a failed read of them throws. */
  async route(image: string, spec: SharedSpec): Promise<Route> {
    const configs = await listServed(this.deps.cluster, imageConfigKind);
    return routeOf(configs, image, spec, (name) => this.parse(name));
  }

  async tags(repository: string, spec: SharedSpec): Promise<string[]> {
    const route = await this.route(repository, spec);
    const listing = this.deps.client.tags(route.reference, await this.credentials(route));
    return unlessAborted(listing, this.deps.signal?.());
  }

  async digestOf(image: string, spec: SharedSpec): Promise<string> {
    return this.lookUp(await this.route(image, spec));
  }

  async lookUp(route: Route): Promise<string> {
    if (route.reference.digest) return route.reference.digest;
    const resolving = this.deps.client.digest(route.reference, await this.credentials(route));
    return unlessAborted(resolving, this.deps.signal?.());
  }

  /** Throws unless the revision's digest is signed as the ImageConfigs demand. */
  async admit(revision: Revision): Promise<Admission> {
    const { route, keys, stamp } = await this.terms(revision);
    const digest = revision.metadata.annotations?.[annotations.digest] ?? (await this.lookUp(route));
    const reference = { ...route.reference, digest };
    const { demand } = route;
    // The stamp covers only a digest that the revision has recorded.
    const recorded = revision.metadata.annotations ?? {};
    if (demand && !(recorded[annotations.digest] && recorded[stampAnnotation] === stamp)) {
      const credentials = await this.credentials(route);
      await this.verified.get(digestOf([reference, demand, keys], 64), async () => {
        await verifyImage(this.deps.client, reference, credentials, demand, keys);
        return { value: true, bytes: 1 };
      });
    }
    // A tag could move after the check, so a signed image runs by its digest.
    return { ...route, reference, stamp, podImage: demand ? formatReference(reference) : route.image };
  }

  /** Whether the ImageConfigs or their keys differ from when the revision was unpacked. */
  async hasChanged(revision: Revision): Promise<boolean> {
    return (await this.terms(revision)).stamp !== revision.metadata.annotations?.[stampAnnotation];
  }

  /** Pulled by digest, so a tag that has moved since does not change what a revision holds. */
  async contents(revision: Revision, kind: PackageKind): Promise<Contents> {
    const admission = await this.admit(revision);
    const key = `${this.sourceOf(admission.image)}@${admission.reference.digest}`;
    const cached = this.streams.peek(key);
    if (cached) return readContents(cached, kind);
    const credentials = await this.credentials(admission);
    const pull = (): Promise<Pulled<KubeObject[]>> => this.pull(admission.reference, credentials);
    return readContents(await this.streams.get(key, pull), kind);
  }

  private async terms({ metadata, spec }: Revision): Promise<{ route: Route; keys: Keys; stamp?: string }> {
    const route = await this.route(spec.image, spec);
    const keys = await readKeys(this.deps.cluster, this.deps.namespace, route.demand);
    // With the UID in it, a package cannot ship a stamp for its own revision.
    const subject = [metadata.uid, metadata.annotations?.[annotations.digest]];
    const stamp = route.applied.length > 0 ? digestOf([subject, route, keys], 64) : undefined;
    return { route, keys, stamp };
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

  private async credentials({ pullSecrets }: Route): Promise<Credential[]> {
    const { cluster, namespace } = this.deps;
    const read = async (name: string): Promise<Credential[]> => {
      const secret = await cluster.get<Secret>(idOf(kinds.Secret, name, namespace));
      if (!secret)
        throw new OciError('InvalidCredentials', `pull Secret ${namespace}/${name} does not exist`);
      return credentialsInSecret(secret);
    };
    return (await Promise.all(pullSecrets.map(({ name }) => read(name)))).flat();
  }
}
