// Has a shoot's API server store objects anew. An empty patch changes nothing in an object, and makes the
// server write it only if it is stored in another form than the one that is now written.
import { isNotFound } from '../../../lib/kube/errors.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { groupVersionPath } from '../../../lib/kube/paths.js';
import type { Kind, KubeClient, KubeObject } from '../../../lib/kube/types.js';
import { mapLimited } from '../../../lib/concurrency.js';
import { PawlError, withContext } from '../../../lib/errors.js';
import { asPawl } from './common.js';

const batchSize = 200;
const writesAtOnce = 8;

interface GroupList {
  groups: { name: string; versions: { groupVersion: string }[] }[];
}

interface ResourceList {
  resources: { name: string; kind: string; verbs?: string[] }[];
}

/** Undefined if the resource has no objects. Only its own group is read, as others may be down for good. */
async function kindOf(client: KubeClient, resource: string): Promise<Kind | undefined> {
  const [plural, ...domain] = resource.split('.');
  const group = domain.join('.');
  const versions = group
    ? (await client.request<GroupList>({ path: '/apis' })).groups.find(({ name }) => name === group)?.versions
    : [{ groupVersion: 'v1' }];
  for (const { groupVersion: apiVersion } of versions ?? []) {
    const { resources } = await client.request<ResourceList>({ path: groupVersionPath(apiVersion) });
    const served = resources.find(({ name }) => name === plural);
    if (served)
      return served.verbs?.includes('list') === false ? undefined : { apiVersion, kind: served.kind };
  }
  if (await client.get(idOf(kinds.CustomResourceDefinition, resource), { metadataOnly: true }))
    throw new PawlError('NotEstablished', `cannot rewrite ${resource}: its CRD exists but is not served`);
  return undefined;
}

async function rewrite(client: KubeClient, object: KubeObject): Promise<void> {
  try {
    await client.patch(object, {}, asPawl);
  } catch (error) {
    // A webhook can answer 404 too, so only a read shows that the object is gone.
    if (isNotFound(error) && !(await client.get(object, { metadataOnly: true }))) return;
    throw withContext('cannot rewrite an object', error);
  }
}

const positionOf = ({ metadata: { namespace = '', name } }: KubeObject): string => `${namespace}/${name}`;

/**
 * Rewrites the objects that follow `after` in the order of their names, and yields after each batch how far it
 * has got. Objects that appear later need no rewriting. A name, unlike a continue token, does not expire.
 */
export async function* rewriteResource(
  client: KubeClient,
  resource: string,
  after = '',
): AsyncGenerator<{ position: string; left: number }> {
  const kind = await kindOf(client, resource);
  if (!kind) return;
  const listed = await client.list(kind, {
    metadataOnly: true,
    keep: ({ metadata: { name, namespace } }) => idOf(kind, name, namespace),
  });
  const objects = listed
    .filter((object) => positionOf(object) > after)
    .sort((a, b) => (positionOf(a) < positionOf(b) ? -1 : 1));
  while (objects.length > 0) {
    const batch = objects.splice(0, batchSize);
    await mapLimited(batch, writesAtOnce, (object) => rewrite(client, object));
    yield { position: positionOf(batch.at(-1) as KubeObject), left: objects.length };
  }
}
