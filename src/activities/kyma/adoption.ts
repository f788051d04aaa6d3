// Annotates objects that existed before a module shipped them, so that the deletion guard keeps them.
import { isPermanent, wasShipped } from '../../operations/kyma/rules/inventory.js';
import { createdForAnnotation } from '../../operations/kyma/rules/manifest.js';
import { managers } from '../../operations/kyma/rules/names.js';
import { isKind, kinds } from '../../lib/kube/objects.js';
import { getAtAnyVersion, hasContents, isCustomResource } from '../../lib/kube/apply/index.js';
import { annotate } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { adoptedAnnotation } from '../../lib/retention.js';

/** Only these kinds are adopted. A workload, role or webhook holds no data, and is harmful if left. */
const holdsData = (id: ObjectId): boolean =>
  isKind(id, kinds.Secret) || isKind(id, kinds.ConfigMap) || hasContents(id) || isCustomResource(id);

const isPawls = (live: KubeObject): boolean =>
  wasShipped(live) ||
  live.metadata.annotations?.[createdForAnnotation] !== undefined ||
  !!live.metadata.managedFields?.some(({ manager }) => manager === managers.moduleResource);

/** Call this before the first write to these objects, or they will look like Pawl's own. */
export async function markAdopted(runtime: KubeClient, ids: ObjectId[]): Promise<void> {
  const candidates = ids.filter((id) => holdsData(id) && !isPermanent(id));
  await mapLimited(candidates, 8, async (id) => {
    const live = await getAtAnyVersion(runtime, id);
    if (live && !isPawls(live)) await annotate(runtime, live, { [adoptedAnnotation]: 'true' }, 'pawl');
  });
}
