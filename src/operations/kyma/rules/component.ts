// Packs a module as an OCM component version, with a descriptor of schema v2.
import { tarOf } from '../../../lib/oci/archive.js';
import { hexOf } from '../../../lib/oci/digest.js';
import { type Artifact, type Blob, describeBlob } from '../../../lib/oci/push.js';
import { splitLocation } from '../../../lib/oci/reference.js';
import { toYaml } from '../../../lib/to-yaml.js';
import { descriptorFile } from './descriptor.js';

/** A resource that is a layer of the component. */
export interface LocalResource extends Blob {
  name: string;
}

export interface Component {
  name: string;
  version: string;
  resources: LocalResource[];
  /** Image references, which become a Manifest's `localizedImages`. */
  images?: string[];
}

export interface ComponentDescriptor {
  meta: object;
  component: { name: string; version: string; resources: object[]; [field: string]: unknown };
}

const tarType = 'application/x-tar';

export const fileResource = (name: string, content: Buffer | string): LocalResource => ({
  name,
  mediaType: 'application/octet-stream',
  content,
});

export const tarResource = async (
  name: string,
  file: string,
  content: Buffer | string,
): Promise<LocalResource> => ({
  name,
  mediaType: tarType,
  content: await tarOf({ [file]: content }),
});

function descriptorOf(
  registry: string,
  { name, version, resources, images = [] }: Component,
): ComponentDescriptor {
  const external = images.map((imageReference, index) => ({
    ...{ name: `image-${index}`, version, type: 'ociArtifact', relation: 'external' },
    access: { type: 'ociArtifact', imageReference },
  }));
  const local = resources.map((resource) => {
    const { mediaType, digest } = describeBlob(resource);
    const type = mediaType === tarType ? 'directoryTree' : 'plainText';
    return {
      ...{ name: resource.name, version, type, relation: 'local' },
      access: { type: 'localBlob', localReference: digest, mediaType },
      digest: {
        hashAlgorithm: 'SHA-256',
        normalisationAlgorithm: 'genericBlobDigest/v1',
        value: hexOf(digest),
      },
    };
  });
  const { scheme, host, path } = splitLocation(registry);
  const context = { baseUrl: scheme ? `${scheme}://${host}` : host, ...(path && { subPath: path }) };
  return {
    meta: { schemaVersion: 'v2' },
    component: {
      name,
      version,
      provider: name.split('/')[0],
      repositoryContexts: [{ type: 'OCIRegistry', ...context, componentNameMapping: 'urlPath' }],
      resources: [...external, ...local],
      sources: [],
      componentReferences: [],
    },
  };
}

/** `registry` may have a scheme and a path. */
export async function packComponent(
  registry: string,
  component: Component,
): Promise<Artifact & { descriptor: ComponentDescriptor }> {
  const descriptor = descriptorOf(registry, component);
  const layer = {
    mediaType: 'application/vnd.ocm.software.component-descriptor.v2+yaml+tar',
    content: await tarOf({ [descriptorFile]: toYaml(descriptor) }),
  };
  const config = {
    mediaType: 'application/vnd.ocm.software.component.config.v1+json',
    content: JSON.stringify({ componentDescriptorLayer: describeBlob(layer) }),
  };
  return { descriptor, config, layers: [layer, ...component.resources] };
}
