// What the API server would delete along with a CRD or a namespace.
import { mapLimited } from '../../concurrency.js';
import { PawlError } from '../../errors.js';
import { UnknownKindError } from '../errors.js';
import { describe, groupKindOf, groupOf, holds, idOf, keyOf, kinds } from '../objects.js';
import type { Kind, KubeClient, KubeObject, ObjectId } from '../types.js';
import { isCrd, isNamespace } from './kinds.js';

export interface Collection {
  kind: Kind;
  namespace?: string;
}

interface Definition extends KubeObject {
  spec: {
    group: string;
    names: { kind: string; plural: string };
    claimNames?: { plural: string };
    versions: { name: string; served?: boolean; storage?: boolean }[];
  };
}

/** This is one more than a message names, so that the message can say whether there are more. */
const objectsSought = 6;

export const bareId = ({ apiVersion, kind, metadata: { name, namespace } }: ObjectId): ObjectId => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

/** Deleting one of these makes Crossplane delete the CRDs that it generated, and their resources. */
const makesCrds = (kind: Kind): boolean =>
  /^(Composite|Managed)ResourceDefinition\.apiextensions\.crossplane\.io$/.test(groupKindOf(kind));

export const hasContents = (kind: Kind): boolean => isCrd(kind) || isNamespace(kind) || makesCrds(kind);

/** Reads an object's metadata. If its version is no longer served, it tries one that is. */
export async function getAtAnyVersion(client: KubeClient, id: ObjectId): Promise<KubeObject | undefined> {
  const live = await client.get(id, { metadataOnly: true });
  if (live || (await client.discover(id))) return live;
  const served = await client.discoverAnyVersion(groupOf(id), id.kind);
  return served && client.get({ ...id, apiVersion: served.apiVersion }, { metadataOnly: true });
}

async function resourcesOf(client: KubeClient, name: string): Promise<Collection[]> {
  const crd = await client.get<Definition>(idOf(kinds.CustomResourceDefinition, name));
  if (!crd || !holds(crd, 'Established')) return [];
  const { group, names, versions } = crd.spec;
  const served = versions.filter((version) => version.served);
  // The stored version needs no conversion webhook, which may be down.
  const version = served.find(({ storage }) => storage) ?? served[0];
  if (!version) throw new PawlError('UnknownKind', `${describe(crd)} serves no version`);
  return [{ kind: { apiVersion: `${group}/${version.name}`, kind: names.kind } }];
}

/** Lists the collections whose objects would be deleted with this one. Throws if that cannot be known. */
export async function collectionsIn(client: KubeClient, id: ObjectId): Promise<Collection[]> {
  if (isCrd(id)) return resourcesOf(client, id.metadata.name);
  if (isNamespace(id)) {
    const isEvent = (kind: Kind): boolean => ['Event', 'Event.events.k8s.io'].includes(groupKindOf(kind));
    return (await client.discoverAll())
      .filter((kind) => kind.namespaced && !isEvent(kind))
      .map((kind) => ({ kind, namespace: id.metadata.name }));
  }
  const spec = (await client.get<Definition>(id))?.spec;
  const plurals = [spec?.names.plural, spec?.claimNames?.plural].filter((plural) => plural !== undefined);
  return (await Promise.all(plurals.map((plural) => resourcesOf(client, `${plural}.${spec?.group}`)))).flat();
}

/** The metadata of the first few objects that match. */
export async function firstIn(
  client: KubeClient,
  collections: Collection[],
  matches: (live: KubeObject) => Promise<boolean>,
): Promise<KubeObject[]> {
  const found = await mapLimited(collections, 4, async ({ kind, namespace }) => {
    // Objects are stored by key, because a restarted list returns some of them twice.
    const matching = new Map<string, KubeObject>();
    const until = async (page: KubeObject[]): Promise<boolean> => {
      for (const object of page) {
        if (matching.size < objectsSought && (await matches(object))) matching.set(keyOf(object), object);
      }
      return matching.size === objectsSought;
    };
    await client.list(kind, { namespace, metadataOnly: true, until }).catch((error: unknown) => {
      // Discovery lags behind a CRD's removal. A kind that is not served has nothing in the namespace.
      if (!namespace || !(error instanceof UnknownKindError)) throw error;
    });
    return [...matching.values()];
  });
  return found.flat().slice(0, objectsSought);
}
