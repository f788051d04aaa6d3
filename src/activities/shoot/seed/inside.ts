import { describe, idOf, kinds } from '../../../lib/kube/objects.js';
import { cleanupCode } from '../../../operations/shoot/rules/codes.js';
import {
  cleanedKindsOf,
  cleanupActionFor,
  isSpared,
} from '../../../operations/shoot/rules/control-plane/cleanup.js';
import { removeFinalizers, removePod } from '../../../lib/kube/edits.js';
import type { KubeClient, KubeObject } from '../../../lib/kube/types.js';
import { certificatesIn } from '../../../lib/pki/bundle.js';
import { mapLimited } from '../../../lib/concurrency.js';
import { formatDuration } from '../../../lib/duration.js';
import { PawlError } from '../../../lib/errors.js';
import { readInternalAccess } from './admin-credentials.js';
import { listServed } from '../../../lib/kube/client.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, someOf, type SeedContext } from './common.js';
import type { InsideShoot, ShootAccess } from './types.js';
import { checkRolledOut } from './workloads.js';

interface Lease extends KubeObject {
  spec?: { renewTime?: string };
}

interface ConfigMap extends KubeObject {
  data?: Record<string, string>;
}

const leaseFreshMs = 30_000;

async function force(client: KubeClient, object: KubeObject): Promise<void> {
  await removeFinalizers(client, object, 'all', asPawl.manager);
  // A pod's deletion also waits for its kubelet, which may be gone, so skip the grace period.
  if (object.kind === 'Pod') await removePod(client, object);
}

export function createInside({ seed, settings }: SeedContext, access: ShootAccess): InsideShoot {
  return {
    async checkControllerManagerActive(shoot) {
      const rolledOut = await checkRolledOut(seed, shoot, 'kube-controller-manager');
      if (!rolledOut.done) return rolledOut;
      const client = await access.connect(shoot);
      const lease = await client.get<Lease>(idOf(kinds.Lease, 'kube-controller-manager', 'kube-system'));
      const fresh = Date.now() - Date.parse(lease?.spec?.renewTime ?? '') < leaseFreshMs;
      return fresh ? done : waitingFor('kube-controller-manager to take the lead');
    },

    async checkRootCaPublished(shoot) {
      const wanted = certificatesIn((await readInternalAccess(seed, shoot)).bundle).join();
      const client = await access.connect(shoot);
      const copies = await client.list<ConfigMap>(kinds.ConfigMap, { name: 'kube-root-ca.crt' });
      const stale = copies.filter(({ data }) => certificatesIn(data?.['ca.crt']).join() !== wanted);
      return stale.length > 0 ? waitingFor(`the new CA bundle in ${someOf(stale.map(describe))}`) : done;
    },

    async clean(shoot, stage, { skipCleanup = false } = {}) {
      const client = await access.connect(shoot);
      const [left, stuck]: [string[], string[]] = [[], []];
      let longestMs = 0;
      for (const { kind, finalizeAfterMs } of cleanedKindsOf(stage, skipCleanup)) {
        const graceMs = settings.finalizeAfterMs ?? finalizeAfterMs;
        const objects = (await listServed(client, kind, { metadataOnly: true })).filter(
          (object) => !isSpared(object),
        );
        if (objects.length > 0) longestMs = Math.max(longestMs, graceMs);
        await mapLimited(objects, 8, async (object) => {
          const action = cleanupActionFor(object, graceMs, new Date());
          if (action === 'delete') await client.delete(object, { uid: object.metadata.uid });
          else if (action !== 'wait') await force(client, object);
          const survived = action === 'give-up' && (await client.get(object, { metadataOnly: true }));
          (survived ? stuck : left).push(describe(object));
        });
      }
      if (stuck.length > 0) {
        const message = `these remain in the shoot although their finalizers were removed: ${someOf(stuck.sort())}`;
        throw new PawlError('CleanupFailed', message, { codes: [cleanupCode] });
      }
      if (left.length === 0) return done;
      return waitingFor(
        `the deletion of ${someOf(left.sort())} (finalizers get ${formatDuration(longestMs)})`,
      );
    },
  };
}
