// What the API server would delete along with a CRD or a namespace.
import { mapLimited } from '../../concurrency.js';
import { PawlError } from '../../errors.js';
import { UnknownKindError } from '../errors.js';
import { describe, groupKindOf, groupOf, keyOf } from '../identity.js';
import type { Condition, Kind, KubeClient, KubeObject, ObjectId } from '../types.js';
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
  status?: { conditions?: Condition[] | null };
}

const crdKind = { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' };

/** One more than a message names, so that it can say whether there are more. */
const objectsSought = 6;

export const bareId = ({ apiVersion, kind, metadata: { name, namespace } }: ObjectId): ObjectId => ({
  apiVersion,
  kind,
  metadata: { name, namespace },
});

/** Crossplane deletes the CRDs that it made from one of these, and their resources, when it goes. */
const makesCrds = (kind: Kind): boolean =>
  /^(Composite|Managed)ResourceDefinition\.apiextensions\.crossplane\.io$/.test(groupKindOf(kind));

export const hasContents = (kind: Kind): boolean => isCrd(kind) || isNamespace(kind) || makesCrds(kind);

/** Reads metadata alone. "Absent" at a version that is no longer served says nothing about the object. */
export async function getAtAnyVersion(client: KubeClient, id: ObjectId): Promise<KubeObject | undefined> {
  const live = await client.get(id, { metadataOnly: true });
  if (live || (await client.discover(id))) return live;
  const served = await client.discoverAnyVersion(groupOf(id), id.kind);
  return served && client.get({ ...id, apiVersion: served.apiVersion }, { metadataOnly: true });
}

async function resourcesOf(client: KubeClient, name: string): Promise<Collection[]> {
  const crd = await client.get<Definition>({ ...crdKind, metadata: { name } });
  const established = crd?.status?.conditions?.some(
    ({ type, status }) => type === 'Established' && status === 'True',
  );
  if (!crd || !established) return [];
  const { group, names, versions } = crd.spec;
  const served = versions.filter((version) => version.served);
  // The stored version needs no conversion webhook, which may be down.
  const version = served.find(({ storage }) => storage) ?? served[0];
  if (!version) throw new PawlError('UnknownKind', `${describe(crd)} serves no version`);
  return [{ kind: { apiVersion: `${group}/${version.name}`, kind: names.kind } }];
}

/** Every collection whose objects would go with this one. It throws if that cannot be known. */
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
    // By key, because a list that starts again shows objects twice.
    const matching = new Map<string, KubeObject>();
    const until = async (page: KubeObject[]): Promise<boolean> => {
      for (const object of page) {
        if (matching.size < objectsSought && (await matches(object))) matching.set(keyOf(object), object);
      }
      return matching.size === objectsSought;
    };
    await client.list(kind, { namespace, metadataOnly: true, until }).catch((error: unknown) => {
      // Discovery lags behind the removal of a CRD. A namespace takes along only the kinds that are served.
      if (!namespace || !(error instanceof UnknownKindError)) throw error;
    });
    return [...matching.values()];
  });
  return found.flat().slice(0, objectsSought);
}
