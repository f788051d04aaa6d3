import { findFile } from './archive.js';
import type { OciClient } from './client.js';
import type { Credential } from './credentials.js';
import { MiB, OciError } from './errors.js';
import { formatReference, type Reference } from './reference.js';

export const xpkgLimits = {
  layers: 256,
  layerBytes: 256 * MiB,
  /** A layer that is not marked as the package's may also hold the provider's binary. */
  unpackedLayerBytes: 1024 * MiB,
  streamBytes: 200 * MiB,
};

export const xpkgAnnotation = 'io.crossplane.xpkg';
const streamFile = 'package.yaml';
/** Entries by which a layer deletes the file from the layers below it. */
const whiteouts = [`.wh.${streamFile}`, '.wh..wh..opq'];

/** Pulls a Crossplane package's YAML from its base layer, or else from the topmost layer that has it. */
export async function pullPackageStream(
  client: OciClient,
  reference: Reference,
  credentials: Credential[],
  limits = xpkgLimits,
): Promise<Buffer> {
  const name = formatReference(reference);
  const invalid = (cause: string): OciError =>
    new OciError('InvalidArtifact', `${name} is not a package: ${cause}`);
  const { layers } = await client.image(reference, credentials);
  if (layers.length > limits.layers) {
    throw new OciError('LimitExceeded', `${name} has more than the limit of ${limits.layers} layers`);
  }
  const base = layers.filter(({ annotations }) => annotations?.[xpkgAnnotation] === 'base');
  if (base.length > 1) throw invalid(`${base.length} of its layers are marked as the base`);

  const candidates =
    base.length > 0 ? base : layers.filter(({ annotations }) => !annotations?.[xpkgAnnotation]);
  for (const layer of candidates.toReversed()) {
    let hidesLower = false;
    const file = await findFile(await client.blob(reference, layer, limits.layerBytes, credentials), {
      what: `a layer of ${name}`,
      limitBytes: limits.unpackedLayerBytes,
      fileLimitBytes: limits.streamBytes,
      wanted(path) {
        hidesLower ||= whiteouts.includes(path);
        return path === streamFile;
      },
    });
    if (file) return file.content;
    if (hidesLower) break;
  }
  throw invalid(`it has no ${streamFile}`);
}
