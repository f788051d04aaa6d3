import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { kymaKinds } from '../../operations/kyma/rules/names.js';
import { packageKinds } from '../../operations/packages/rules/names.js';
import { describe, isKind } from '../../lib/kube/objects.js';
import { rolloutKinds } from '../../operations/rollout/rules/types.js';
import { normalize } from '../../lib/kube/apply/index.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { decodeText, parseManifests } from '../../lib/kube/yaml.js';
import { mapLimited } from '../../lib/concurrency.js';
import { PawlError, withContext } from '../../lib/errors.js';

export const isPolicy = (object: KubeObject): boolean => isKind(object, rolloutKinds.RolloutPolicy);

export const isPackage = (object: KubeObject): boolean =>
  Object.values(packageKinds).some((kind) => isKind(object, kind));

const isEntry = (object: KubeObject): boolean =>
  isPolicy(object) || isKind(object, kymaKinds.ModuleTemplate) || isKind(object, kymaKinds.ModuleReleaseMeta);

/** `-` is the standard input. */
export async function readEntries(file: string, namespace: string): Promise<KubeObject[]> {
  const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file)).catch((error: unknown) => {
    throw withContext(`cannot read ${file}`, error);
  });
  const objects = parseManifests(decodeText(bytes), { source: file });
  const stray = objects.find((object) => !isEntry(object) && !isPackage(object));
  if (stray || objects.length === 0) {
    const found = stray ? describe(stray) : 'nothing';
    throw new PawlError(
      'Rejected',
      `${file} holds ${found}: give ModuleTemplates, ModuleReleaseMetas and RolloutPolicies, or packages`,
    );
  }
  // A policy must name its namespace, because in the wrong one it would silently govern nothing.
  const astray = objects.find((object) => isPolicy(object) && !object.metadata.namespace);
  if (astray)
    throw new PawlError(
      'Rejected',
      `${describe(astray)} in ${file} names no namespace: give it that of the catalog, such as ${namespace}`,
    );
  return objects.map((object) => ({
    ...object,
    metadata: { ...object.metadata, namespace: object.metadata.namespace || namespace },
  }));
}

/** Dry-runs the objects to validate them, and returns them as the control plane would store them. */
export async function asStored(client: KubeClient, objects: KubeObject[]): Promise<KubeObject[]> {
  const options = { manager: 'pawl-cli', dryRun: true, strict: true };
  // `normalize` keeps the first of two with one name, so reverse the list to let the later one win.
  return mapLimited(await normalize(client, objects.toReversed()), 8, async (object) => {
    const live = await client.get(object, { metadataOnly: true });
    if (!live) return client.create(object, options);
    const { resourceVersion } = live.metadata;
    return client.replace({ ...object, metadata: { ...object.metadata, resourceVersion } }, options);
  });
}
