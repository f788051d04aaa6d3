import { posix } from 'node:path';
import { z } from 'zod';
import {
  descriptorFile,
  invalidDescriptor,
  legacyReleaseOf,
  readDescriptor,
  releaseOf,
  repositoryOf,
  tagOf,
} from '../../../operations/kyma/rules/descriptor.js';
import type { LayerSource, ModuleTemplate } from '../../../operations/kyma/rules/types.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { decodeText, parseManifests, parseYaml } from '../../../lib/kube/yaml.js';
import { findFile, unpack } from '../../../lib/oci/archive.js';
import { PullCache, type Pulled } from '../../../lib/oci/cache.js';
import { descriptorSchema, type OciClient } from '../../../lib/oci/client.js';
import type { Credential } from '../../../lib/oci/credentials.js';
import { KiB, MiB, OciError } from '../../../lib/oci/errors.js';
import { readJson } from '../../../lib/oci/json.js';
import {
  formatReference,
  parseReference,
  type Reference,
  splitLocation,
} from '../../../lib/oci/reference.js';
import { PawlError } from '../../../lib/errors.js';
import {
  type ModuleRegistry,
  moduleRegistry,
  type RegistrySettings,
  type SecretReader,
  selectedCredentials,
} from './registry-access.js';
import type { ModuleRelease, ModuleSources } from './types.js';

export const moduleLimits = {
  layerBytes: 32 * MiB,
  unpackedBytes: 32 * MiB,
  descriptorBytes: 100 * KiB,
  /** Counted in bytes of YAML. */
  cacheBytes: 128 * MiB,
};

const descriptorTtlMs = 60_000;
const componentConfig = z.object({ componentDescriptorLayer: descriptorSchema });

interface SourcesDeps {
  client: OciClient;
  controlPlane: SecretReader;
  registry: RegistrySettings;
  /** The caller's cancellation. */
  signal?: () => AbortSignal | undefined;
}

/** Manifests record no scheme, so a repository on the module registry's host takes the registry's. */
function locate(repository: string, registry: ModuleRegistry | undefined): Reference {
  const { scheme, host } = splitLocation(repository);
  const inherits = !scheme && registry?.scheme && host === registry.host;
  return parseReference(inherits ? `${registry.scheme}://${repository}` : repository);
}

export class RegistryModuleSources implements ModuleSources {
  private readonly releases: PullCache<ModuleRelease>;
  private readonly layers: PullCache<readonly KubeObject[]>;

  constructor(private readonly deps: SourcesDeps) {
    this.releases = new PullCache({ maxBytes: 16 * MiB, ttlMs: descriptorTtlMs, signal: deps.signal });
    this.layers = new PullCache({ maxBytes: moduleLimits.cacheBytes, signal: deps.signal });
  }

  async describe(componentName: string, version: string, { fresh = false } = {}): Promise<ModuleRelease> {
    const key = `${componentName}:${version}`;
    if (fresh) this.releases.forget(key);
    const cached = this.releases.peek(key);
    if (cached) return cached;
    const registry = await moduleRegistry(this.deps.controlPlane, this.deps.registry);
    if (!registry) {
      throw new PawlError(
        'NoRegistry',
        'no module registry is set: use --oci-registry-host or --oci-registry-cred-secret',
      );
    }
    return this.releases.get(key, () => this.pullRelease(registry, componentName, version));
  }

  describeLegacy(template: ModuleTemplate): ModuleRelease {
    return legacyReleaseOf(readDescriptor(template.spec.descriptor));
  }

  async load(source: LayerSource): Promise<readonly KubeObject[]> {
    const key = JSON.stringify([repositoryOf(source), source.ref, source.type]);
    const cached = this.layers.peek(key);
    if (cached) return cached;
    const { controlPlane } = this.deps;
    const registry = await moduleRegistry(controlPlane, this.deps.registry);
    const selected =
      source.credSecretSelector && (await selectedCredentials(controlPlane, source.credSecretSelector));
    const credentials = [...(selected ?? []), ...(registry?.credentials ?? [])];
    return this.layers.get(key, () =>
      this.pullLayer(locate(repositoryOf(source), registry), source, credentials),
    );
  }

  private async pullRelease(
    registry: ModuleRegistry,
    name: string,
    version: string,
  ): Promise<Pulled<ModuleRelease>> {
    const { client } = this.deps;
    const { repo, credentials } = registry;
    const reference = locate(`${repositoryOf({ repo, name })}:${tagOf(version)}`, registry);
    const where = formatReference(reference);
    const { config } = await client.image(reference, credentials);
    const { componentDescriptorLayer } = readJson(
      await client.blob(reference, config, MiB, credentials),
      componentConfig,
      `the OCM configuration of ${where}`,
    );
    const file = await findFile(await client.blob(reference, componentDescriptorLayer, MiB, credentials), {
      what: `the descriptor layer of ${where}`,
      wanted: (path) => path === descriptorFile,
      limitBytes: MiB,
      fileLimitBytes: moduleLimits.descriptorBytes,
    });
    if (!file) throw invalidDescriptor(`${where} holds no ${descriptorFile}`);
    const [descriptor] = parseYaml(decodeText(file.content), { source: `the descriptor of ${where}` });
    return { value: releaseOf(readDescriptor(descriptor), repo), bytes: file.content.length };
  }

  private async pullLayer(
    repository: Reference,
    { name, ref, type }: LayerSource,
    credentials: Credential[],
  ): Promise<Pulled<KubeObject[]>> {
    const blob = await this.deps.client.blob(
      repository,
      { digest: ref },
      moduleLimits.layerBytes,
      credentials,
    );
    const unpacking = { what: `the manifest layer of ${name}`, limitBytes: moduleLimits.unpackedBytes };
    // macOS's tar adds a `._` twin to each file, holding its extended attributes.
    const wanted = (path: string): boolean => !posix.basename(path).startsWith('._');
    const content =
      type === 'oci-dir'
        ? (await findFile(blob, { ...unpacking, wanted }))?.content
        : await unpack(blob, unpacking);
    if (!content) throw new OciError('InvalidArtifact', `${unpacking.what} is a tar with no file in it`);
    return { value: parseManifests(decodeText(content), { source: unpacking.what }), bytes: content.length };
  }
}
