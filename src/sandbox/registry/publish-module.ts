import { gzipSync } from 'node:zlib';
import { dump } from 'js-yaml';
import { type Login, manifestType, type Pushed, Pusher, tarOf } from './push.js';

export interface ModuleContent {
  componentName: string;
  version: string;
  /** The module's objects, as a YAML stream. */
  manifest: string | Buffer;
  /** Whether the layer is the YAML itself or a tar that holds it. Default `yaml`. */
  format?: 'yaml' | 'tar';
  gzip?: boolean;
  /** Image references, which become the Manifest's `localizedImages`. */
  images?: string[];
  credentials?: Login;
}

export interface PublishedModule {
  /** The OCM descriptor, fit to embed in a legacy ModuleTemplate. */
  descriptor: ReturnType<typeof descriptorOf>;
  /** Digest of the layer that holds the objects. */
  digest: string;
}

function descriptorOf(
  registryUrl: string,
  { componentName, version, images = [] }: ModuleContent,
  layer: Pushed,
): {
  meta: object;
  component: { name: string; version: string; resources: object[]; [field: string]: unknown };
} {
  const imageResources = images.map((imageReference, index) => ({
    name: `image-${index}`,
    version,
    type: 'ociArtifact',
    relation: 'external',
    access: { type: 'ociArtifact', imageReference },
  }));
  const manifestResource = {
    name: 'raw-manifest',
    version,
    type: layer.mediaType === 'application/x-tar' ? 'directoryTree' : 'yaml',
    relation: 'local',
    access: { type: 'localBlob', localReference: layer.digest, mediaType: layer.mediaType },
  };
  return {
    meta: { schemaVersion: 'v2' },
    component: {
      name: componentName,
      version,
      provider: 'pawl.dev',
      repositoryContexts: [{ type: 'OCIRegistry', baseUrl: registryUrl, componentNameMapping: 'urlPath' }],
      resources: [...imageResources, manifestResource],
      sources: [],
      componentReferences: [],
    },
  };
}

/** Pushes a module as an OCM component version. `registryUrl` has a scheme and may have a path. */
export async function publishModule(registryUrl: string, module: ModuleContent): Promise<PublishedModule> {
  const pusher = new Pusher(registryUrl, `component-descriptors/${module.componentName}`, module.credentials);
  const isTar = module.format === 'tar';
  const content = isTar ? await tarOf({ 'manifest.yaml': module.manifest }) : module.manifest;
  const layer = await pusher.blob(
    isTar ? 'application/x-tar' : 'application/octet-stream',
    module.gzip ? gzipSync(content) : content,
  );
  const descriptor = descriptorOf(registryUrl, module, layer);
  const componentDescriptorLayer = await pusher.blob(
    'application/vnd.ocm.software.component-descriptor.v2+yaml+tar',
    await tarOf({ 'component-descriptor.yaml': dump(descriptor) }),
  );
  const config = await pusher.blob(
    'application/vnd.ocm.software.component.config.v1+json',
    JSON.stringify({ componentDescriptorLayer }),
  );
  const manifest = { mediaType: manifestType, config, layers: [componentDescriptorLayer, layer] };
  await pusher.manifest(manifest, module.version.replace('+', '.build-'));
  return { descriptor, digest: layer.digest };
}
