import { controlPlaneNamespace } from '../operations/kyma/rules/names.js';
import { describe, idOf, isDeleting, kinds } from '../lib/kube/objects.js';
import { isConflict, isForbidden } from '../lib/kube/errors.js';
import type { KubeClient } from '../lib/kube/types.js';
import { messageOf, PawlError, withContext } from '../lib/errors.js';

const id = idOf(kinds.Namespace, controlPlaneNamespace);

async function ensure(client: KubeClient): Promise<string> {
  let live;
  try {
    live = await client.get(id);
  } catch (error) {
    // The right to CRDs is enough to install them.
    if (isForbidden(error)) return `not checked: ${messageOf(error)}`;
    throw error;
  }
  if (live && isDeleting(live)) throw new PawlError('Terminating', 'it is being deleted');
  if (live) return 'already exists';
  try {
    await client.create(id, { manager: 'pawl' });
    return 'created';
  } catch (error) {
    if (isConflict(error)) return 'already exists';
    throw error;
  }
}

/** Not the chart's job: Helm would delete the namespace on an uninstall, and every Kyma with it. */
export const installNamespace = (client: KubeClient): Promise<{ object: string; outcome: string }> =>
  ensure(client).then(
    (outcome) => ({ object: describe(id), outcome }),
    (error: unknown) => {
      throw withContext(describe(id), error);
    },
  );
