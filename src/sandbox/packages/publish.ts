import { gzipSync } from 'node:zlib';
import type { KubeObject } from '../../lib/kube/types.js';
import { tarOf } from '../../lib/oci/archive.js';
import { contentDigest } from '../../lib/oci/digest.js';
import { manifestType } from '../../lib/oci/push.js';
import { xpkgAnnotation } from '../../lib/oci/xpkg.js';
import { type Login, pusherFor } from '../registry/push.js';
import { toYaml } from '../../lib/to-yaml.js';

export interface PackageLayer {
  files: Record<string, string | Buffer>;
  /** The layer's `io.crossplane.xpkg` annotation, such as `base`. */
  role?: string;
}

export const packageStream = (objects: KubeObject[]): string =>
  objects.map((object) => toYaml(object, { noRefs: true })).join('---\n');

/** Pushes an xpkg image as `<repository>:<tag>`: a YAML stream in a base layer, or the given layers. */
export async function publishPackage(
  registryUrl: string,
  name: string,
  content: string | PackageLayer[],
  credentials?: Login,
): Promise<{ image: string; digest: string }> {
  const [repository = '', tag] = name.split(':');
  const pusher = pusherFor(registryUrl, repository, credentials);
  const wanted =
    typeof content === 'string' ? [{ files: { 'package.yaml': content }, role: 'base' }] : content;
  const [layers, unpackedDigests] = [[] as object[], [] as string[]];
  for (const { files, role } of wanted) {
    const tar = await tarOf(files);
    const layer = await pusher.blob('application/vnd.oci.image.layer.v1.tar+gzip', gzipSync(tar));
    layers.push({ ...layer, annotations: role && { [xpkgAnnotation]: role } });
    unpackedDigests.push(contentDigest(tar));
  }
  const settings = {
    os: 'linux',
    architecture: 'amd64',
    rootfs: { type: 'layers', diff_ids: unpackedDigests },
  };
  const config = await pusher.blob('application/vnd.oci.image.config.v1+json', JSON.stringify(settings));
  const { digest } = await pusher.manifest({ mediaType: manifestType, config, layers }, tag);
  return { image: `${new URL(registryUrl).host}/${name}`, digest };
}
