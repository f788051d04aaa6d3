// The ShootState carries extensions' state through the garden. Keys and etcd's data travel in the snapshot.
import { PawlError } from '../../../lib/errors.js';
import { listServed } from '../../../lib/kube/client.js';
import { describe, idOf } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../../lib/kube/types.js';
import {
  isAwaitingState,
  isSame,
  merged,
  shootStateKind,
  stateOf,
  type SavedResource,
  type ShootState,
} from '../../../operations/shoot/rules/extensions/migration.js';
import type { ExtensionObject } from '../../../operations/shoot/rules/extensions/protocol.js';
import { extensionKinds } from '../../../operations/shoot/rules/extensions/targets.js';
import { gardenKinds, type ObjectReference } from '../../../operations/shoot/rules/types.js';
import { asPawl, type SeedContext } from './common.js';
import type { ShootNames } from './types.js';

type Clusters = Pick<SeedContext, 'garden' | 'seed'>;

export const shootStateId = ({ name, namespace }: Omit<ShootNames, 'technicalId'>): KubeObject =>
  idOf(shootStateKind, name, namespace);

export async function listExtensionObjects(
  seed: KubeClient,
  { technicalId: namespace }: ShootNames,
): Promise<ExtensionObject[]> {
  const lists = Object.values(extensionKinds).map((kind) =>
    listServed<ExtensionObject>(seed, kind, { namespace }),
  );
  return (await Promise.all(lists)).flat();
}

function saved({ metadata: { name, labels, annotations }, status: _, ...rest }: KubeObject): SavedResource {
  const { apiVersion, kind } = rest;
  return { apiVersion, kind, name, data: { ...rest, metadata: { name, labels, annotations } } };
}

async function readReferenced(
  seed: KubeClient,
  namespace: string,
  { apiVersion = 'v1', kind = 'Secret', name }: ObjectReference,
): Promise<KubeObject> {
  const id = idOf({ apiVersion, kind }, name, namespace);
  const object = await seed.get(id);
  if (!object)
    throw new PawlError('NotFound', `${describe(id)}, which an extension's status names, is missing`);
  return object;
}

export async function saveShootState(
  { garden, seed }: Clusters,
  shoot: ShootNames & { uid: string },
  { merge }: { merge: boolean },
): Promise<void> {
  const { technicalId: namespace, name, uid } = shoot;
  const objects = await listExtensionObjects(seed, shoot);
  const extensions = objects.filter((object) => !isAwaitingState(object)).map(stateOf);
  const references = extensions.flatMap(({ resources = [] }) => resources.map((each) => each.resourceRef));
  const referenced = await Promise.all(references.map((each) => readReferenced(seed, namespace, each)));
  const id = shootStateId(shoot);
  const earlier = merge ? (await garden.get<ShootState>(id))?.spec : undefined;
  const spec = {
    extensions: merged(earlier?.extensions, extensions),
    resources: merged(earlier?.resources, referenced.map(saved)),
  };
  const ownerReferences = [{ ...gardenKinds.Shoot, name, uid }];
  await garden.apply({ ...id, metadata: { ...id.metadata, ownerReferences }, spec }, asPawl);
}

/** Without the ShootState this fails, because an extension that has no state would build everything anew. */
export async function restoreState(
  { garden, seed }: Clusters,
  shoot: ShootNames,
  object: ExtensionObject,
): Promise<void> {
  const id = shootStateId(shoot);
  const { spec } = (await garden.get<ShootState>(id)) ?? {};
  if (!spec) throw new PawlError('NotFound', `${describe(id)} is missing: move the shoot back`);
  const { extensions = [], resources = [] } = spec;
  const entry = extensions.find((each) => isSame(each, stateOf(object)));
  if (!entry) return;
  for (const { resourceRef } of entry.resources ?? []) {
    const { data } = resources.find((each) => isSame(each, resourceRef)) ?? {};
    if (!data)
      throw new PawlError('NotFound', `${describe(id)} lacks ${resourceRef.kind} ${resourceRef.name}`);
    await seed.apply({ ...data, metadata: { ...data.metadata, namespace: shoot.technicalId } }, asPawl);
  }
  const status = { ...object.status, state: entry.state, resources: entry.resources };
  await seed.replace({ ...object, status }, { ...asPawl, subresource: 'status' });
}
