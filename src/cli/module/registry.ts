// Pushes a module version, and never over another.
import { z } from 'zod';
import { moduleRegistry } from '../../activities/kyma/sources/registry-access.js';
import { type Component, packComponent } from '../../operations/kyma/rules/component.js';
import { repositoryOf, tagOf } from '../../operations/kyma/rules/descriptor.js';
import { classOf, PawlError, withContext } from '../../lib/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { descriptorSchema, OciClient } from '../../lib/oci/client.js';
import { type Credential, credentialsFor } from '../../lib/oci/credentials.js';
import { contentDigest } from '../../lib/oci/digest.js';
import { OciError } from '../../lib/oci/errors.js';
import { readJson } from '../../lib/oci/json.js';
import { Pusher } from '../../lib/oci/push.js';
import { formatReference, parseReference, type Reference } from '../../lib/oci/reference.js';

const layersSchema = z.object({ layers: z.array(descriptorSchema).default([]) });

export const referenceOf = (
  registry: string,
  { name, version }: Pick<Component, 'name' | 'version'>,
): Reference => parseReference(`${repositoryOf({ repo: registry, name })}:${tagOf(version)}`);

export async function credentialsIn(
  secret: string,
  controlPlane: KubeClient,
  reference: Reference,
): Promise<Credential[]> {
  const registry = await moduleRegistry(controlPlane, { credentialSecret: secret });
  const credentials = credentialsFor(registry?.credentials ?? [], reference);
  if (credentials.length > 0) return credentials;
  throw new OciError(
    'InvalidCredentials',
    `the Secret ${secret} has no login for ${formatReference(reference)}`,
  );
}

export class Publication {
  private readonly client = new OciClient({ push: true, google: true });
  private readonly reference: Reference;

  constructor(
    private readonly registry: string,
    private readonly component: Component,
    private readonly credentials: Credential[],
  ) {
    this.reference = referenceOf(registry, component);
  }

  /** Throws if the version is there with other content, or if the registry does not say. */
  async isPublished(): Promise<boolean> {
    const where = formatReference(this.reference);
    const found = await this.client.manifest(this.reference, this.credentials).catch((error: unknown) => {
      if (classOf(error) === 'ArtifactNotFound') return undefined;
      throw withContext('cannot tell whether this version is published', error);
    });
    if (!found) return false;
    // The descriptor is not compared, as it names the registry in whichever way its author spelt it.
    const { layers } = readJson(found.content, layersSchema, `the manifest of ${where}`);
    const differing = this.component.resources
      .filter(({ content }) => !layers.some(({ digest }) => digest === contentDigest(content)))
      .map(({ name }) => name);
    if (differing.length === 0) return true;
    throw new PawlError(
      'Conflict',
      `${where} is already published with other content (${differing.join(', ')}). Give it a new version`,
    );
  }

  async push(): Promise<void> {
    const pusher = new Pusher(this.client, this.reference, this.credentials);
    const manifest = await pusher.blobsOf(await packComponent(this.registry, this.component));
    // A registry cannot be asked to set a tag only if it is free, and the upload may have taken long.
    if (!(await this.isPublished())) await pusher.manifest(manifest, this.reference.tag);
  }
}
