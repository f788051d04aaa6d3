// Tracks the objects that outlive the revision that shipped them.
import type { KubeObject, ObjectId } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { keepMarkOf, pruneAnnotation } from '../../../lib/retention.js';
import { controllerOf, keyOf } from '../../../lib/kube/objects.js';
import { nameSome } from './contents.js';
import { annotations } from './names.js';
import { belongsTo } from './ownership.js';
import { idOfReference, revisionsOf } from './revisions.js';
import type { PackageState } from './types.js';

const shortKeyOf = (id: ObjectId): string => digestOf(keyOf(id), 10);

/** Lists the objects shipped with a keep annotation. The revision stores this, so deletion needs no image. */
export const keepRecordOf = (objects: KubeObject[]): string | null =>
  objects.filter(keepMarkOf).map(shortKeyOf).sort().join(' ') || null;

/** The objects, each with a keep annotation if the last revision to control it shipped it with one. */
export function asShipped(ids: ObjectId[], { pkg, all }: PackageState): KubeObject[] {
  const toKeep = new Map<string, boolean>();
  for (const { metadata, status } of revisionsOf(pkg.metadata.name, all)) {
    const record = new Set(metadata.annotations?.[annotations.shippedToKeep]?.split(' '));
    const controlled = status?.objectRefs?.filter(({ uid }) => uid) ?? [];
    for (const id of controlled.map(idOfReference)) toKeep.set(keyOf(id), record.has(shortKeyOf(id)));
  }
  return ids.map((id) => {
    const { name, namespace } = id.metadata;
    const keepAnnotations = toKeep.get(keyOf(id)) ? { [pruneAnnotation]: 'never' } : undefined;
    return {
      apiVersion: id.apiVersion,
      kind: id.kind,
      metadata: { name, namespace, annotations: keepAnnotations },
    };
  });
}

/** Names the package's objects that its active revision does not ship, and nobody else has taken over. */
export function nameKept(
  lives: KubeObject[],
  shipped: ObjectId[],
  packageState: PackageState,
): string | undefined {
  const keys = new Set(shipped.map(keyOf));
  const kept = lives.filter(
    (live) => !keys.has(keyOf(live)) && !controllerOf(live) && belongsTo(live, packageState),
  );
  return nameSome(kept) || undefined;
}
