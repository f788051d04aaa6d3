// Any starter may take a report and any worker may sweep, so the Kyma itself says when it was last heard from.
import { hasOwnSkip } from '../../kyma/rules/serving.js';
import { parseWorkflowId, workflowIdOf } from '../../../engine/operation.js';
import { isFlaggedSilent, silenceKeys } from '../rules/silence.js';
import { ignoreAbsent, isForbidden } from '../../../lib/kube/errors.js';
import type { KubeClient, KubeObject, Watched } from '../../../lib/kube/types.js';
import { classOf, messageOf } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';
import { createCoalescer } from '../../../engine/dispatcher/coalescer.js';
import type { Dispatcher } from '../../../engine/dispatcher/types.js';

interface HeardDeps {
  controlPlane: KubeClient;
  dispatcher: Pick<Dispatcher, 'notify'>;
  signal: AbortSignal;
  log: Logger;
}

/** A dispatcher for passes that a watcher asked for. It notes each on the Kyma, and takes the silent flag off. */
export function notingReports(
  { controlPlane, dispatcher, signal, log }: HeardDeps,
  kymas: Watched<KubeObject>,
): Pick<Dispatcher, 'notify'> {
  const note = createCoalescer({
    signal,
    async send(workflowId, heardAt) {
      const ref = parseWorkflowId(workflowId);
      const kyma = ref && kymas.get(ref.name, ref.namespace);
      if (!kyma || (hasOwnSkip(kyma) && !isFlaggedSilent(kyma))) return true;
      const annotations = { [silenceKeys.heardAt]: heardAt, [silenceKeys.silentSince]: null };
      try {
        await controlPlane
          .patch(kyma, { metadata: { annotations } }, { manager: 'pawl' })
          .catch(ignoreAbsent);
        return true;
      } catch (error) {
        // While all writes are frozen, it is tried again without a word.
        if (classOf(error) === 'StalePlan') return false;
        log.warn({ workflowId, error: messageOf(error) }, "could not note a watcher's report");
        return isForbidden(error);
      }
    },
  });
  return {
    notify(ref, reason) {
      note(workflowIdOf(ref), new Date().toISOString());
      dispatcher.notify(ref, reason);
    },
  };
}
