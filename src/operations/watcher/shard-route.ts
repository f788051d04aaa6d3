// A named shard keeps a VirtualService of its own beside that of each Watcher for Lifecycle Manager.
import type { StarterEnvironment } from '../../engine/definition.js';
import { createCoalescer } from '../../engine/dispatcher/coalescer.js';
import { messageOf } from '../../lib/errors.js';
import { isDeleting, keyOf } from '../../lib/kube/objects.js';
import { longestTimerMs } from '../../lib/timing.js';
import type { KymaFlags } from '../kyma/flags.js';
import { kymaKinds, managedBy } from '../kyma/rules/names.js';
import type { Watcher } from '../kyma/rules/types.js';
import { sourceOf } from '../kyma/sources.js';
import { whyInvalid } from './rules/route.js';
import { managerOf } from './rules/webhooks.js';

/** It is no workflow, because a Watcher's one workflow belongs to whoever has the fleet-wide duties. */
export function keepShardRoutes(
  { cache, flags, log, signal }: StarterEnvironment<KymaFlags>,
  namespace: string | undefined,
  configure: (watcher: Watcher) => Promise<void>,
): void {
  const isRouted = (watcher: Watcher): boolean =>
    managerOf(watcher) === managedBy.controlPlane && !isDeleting(watcher) && !whyInvalid(watcher);
  const mend = createCoalescer({
    signal,
    async send(key) {
      const watcher = watchers.all().find((each) => keyOf(each) === key);
      try {
        if (watcher && isRouted(watcher)) await configure(watcher);
        return true;
      } catch (error) {
        log.error({ watcher: key, error: messageOf(error) }, "cannot route watchers' events to this shard");
        return false;
      }
    },
  });
  const check = (watcher: Watcher): void => mend(keyOf(watcher), '');
  const watchers = cache.watch(sourceOf<Watcher>(kymaKinds.Watcher, namespace), { changed: check });
  const periodMs = Math.min(flags['watcher-requeue-success-interval'], longestTimerMs);
  if (periodMs > 0) setInterval(() => watchers.all().forEach(check), periodMs).unref();
}
