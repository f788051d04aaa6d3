import { gzipSync } from 'node:zlib';
import {
  type ComponentDescriptor,
  fileResource,
  packComponent,
  tarResource,
} from '../../operations/kyma/rules/component.js';
import { tagOf } from '../../operations/kyma/rules/descriptor.js';
import { describeBlob } from '../../lib/oci/push.js';
import { type Login, pusherFor } from './push.js';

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
  descriptor: ComponentDescriptor;
  /** Digest of the layer that holds the objects. */
  digest: string;
}

/** Unlike `pawl module publish`, it checks nothing and overwrites, so that it can make broken releases. */
export async function publishModule(registryUrl: string, module: ModuleContent): Promise<PublishedModule> {
  const { componentName: name, version, manifest, images } = module;
  const packed =
    module.format === 'tar'
      ? await tarResource('raw-manifest', 'manifest.yaml', manifest)
      : fileResource('raw-manifest', manifest);
  const layer = module.gzip ? { ...packed, content: gzipSync(packed.content) } : packed;
  const artifact = await packComponent(registryUrl, { name, version, images, resources: [layer] });
  const pusher = pusherFor(registryUrl, `component-descriptors/${name}`, module.credentials);
  await pusher.manifest(await pusher.blobsOf(artifact), tagOf(version));
  return { descriptor: artifact.descriptor, digest: describeBlob(layer).digest };
}
