import { mapLimited } from '../../concurrency.js';
import { isRecord } from '../../json.js';
import { groupKindOf, keyOf } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { crdsIn } from './kinds.js';

const serverSetMetadata = [
  'uid',
  'resourceVersion',
  'generation',
  'creationTimestamp',
  'deletionTimestamp',
  'deletionGracePeriodSeconds',
  'managedFields',
  'selfLink',
];

/** Returns the objects as they should be applied and recorded. Of duplicates, the first is kept. */
export async function normalize(client: KubeClient, objects: readonly KubeObject[]): Promise<KubeObject[]> {
  const crds = crdsIn(objects);
  const kindKey = ({ apiVersion, kind }: KubeObject): string => `${apiVersion} ${kind}`;
  const samples = new Map(objects.map((object) => [kindKey(object), object]));
  const scopes = new Map(
    await mapLimited(samples, 16, async ([key, sample]) => {
      const crd = crds.get(groupKindOf(sample));
      return [
        key,
        crd ? crd.spec?.scope !== 'Cluster' : (await client.discover(sample))?.namespaced,
      ] as const;
    }),
  );

  const unique = new Map<string, KubeObject>();
  for (const object of objects) {
    const clean = normalized(object, scopes.get(kindKey(object)));
    if (!unique.has(keyOf(clean))) unique.set(keyOf(clean), clean);
  }
  return [...unique.values()];
}

/** One object as it should be applied. `namespaced` is undefined for a kind that is not known. */
export function normalized(object: KubeObject, namespaced: boolean | undefined): KubeObject {
  const clean = withoutStringData(withoutServerFields(object));
  if (namespaced === true) clean.metadata.namespace ||= 'default';
  if (namespaced === false) delete clean.metadata.namespace;
  return clean;
}

/**
 * The server records `stringData` as ours but stores `data`, so a later edit of the value would not show
 * as drift. A value that is not text stays where it is, for the server to refuse.
 */
function withoutStringData<T extends KubeObject>(object: T): T {
  const { stringData, ...rest } = object;
  if (groupKindOf(object) !== 'Secret' || stringData === undefined) return object;
  if (stringData === null) return rest as T;
  if (!isRecord(stringData) || !isRecord(object.data ?? {})) return object;
  const texts = Object.entries(stringData).map(([key, value]) => [key, value ?? ''] as const);
  if (texts.some(([, value]) => typeof value !== 'string')) return object;
  const encoded = texts.map(
    ([key, value]) => [key, Buffer.from(value as string).toString('base64')] as const,
  );
  return { ...(rest as T), data: { ...(object.data as object), ...Object.fromEntries(encoded) } };
}

function withoutServerFields({ status: _status, ...object }: KubeObject): KubeObject {
  const metadata = Object.entries(object.metadata).filter(([field]) => !serverSetMetadata.includes(field));
  const copy = { ...object, metadata: Object.fromEntries(metadata) } as KubeObject;
  // A controller fills in these rules. Applying the usual `rules: []` would take them away each time.
  if (groupKindOf(copy) === 'ClusterRole.rbac.authorization.k8s.io' && copy.aggregationRule)
    delete copy.rules;
  return copy;
}
