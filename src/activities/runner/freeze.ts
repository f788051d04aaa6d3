// `pawl freeze --all-writes`. Every client of a process asks the guard before each request that is not a read.
import { AsyncLocalStorage } from 'node:async_hooks';
import { asyncLocalStorage as activityContext, type Context } from '@temporalio/activity';
import type { WatchCache } from '../../engine/cache/watch-cache.js';
import { stalePlan } from '../../engine/operation.js';
import { type PawlError, withContext } from '../../lib/errors.js';
import { kinds } from '../../lib/kube/objects.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { type Freeze, freezeOf } from '../../operations/rollout/rules/freeze.js';
import { freezeId, rolloutKinds } from '../../operations/rollout/rules/types.js';

/** Resolves with the freeze if it stops all writes, and rejects if that cannot be told. */
export type ReadWriteFreeze = () => Promise<Freeze | undefined>;

const exempt = new AsyncLocalStorage<true>();
const refused = new WeakSet<Context>();

/** For the few writes that people need during an incident. docs/reference/controls.md lists them. */
export const despiteFreeze = <T>(writes: () => T): T => exempt.run(true, writes);

export const frozenOut = (): PawlError => stalePlan('all writes are frozen until "pawl unfreeze"');

/** Whether the guard refused a write of this activity. Its failure then says nothing about a cluster or a release. */
export const metFreeze = (context: Context): boolean => refused.has(context);

/** From a watch, so that a write costs no read. While the watch is filling or recovering, the server is asked. */
export function writeFreezeReader(cache: WatchCache, live: KubeClient): ReadWriteFreeze {
  const source = { kind: kinds.ConfigMap, ...freezeId.metadata };
  return async () => {
    const watched = cache.watch(source);
    const stored = watched.isCurrent()
      ? watched.all()[0]
      : await live.get(freezeId).catch((error: unknown) => {
          throw withContext('reading the freeze', error);
        });
    const freeze = stored && freezeOf(stored);
    return freeze?.allWrites ? freeze : undefined;
  };
}

const rolloutRecords = new RegExp(
  `^/apis/${rolloutKinds.Rollout.apiVersion}/namespaces/[^/]+/rollouts([/?]|$)`,
);

/** A rollout must note the freeze, or its soaks and deadlines would run on. It must also take orders. */
export const isRolloutRecord = (path: string): boolean => rolloutRecords.test(path);

export const writeGuard =
  (read: ReadWriteFreeze, isExempt?: (path: string) => boolean) =>
  async (path: string): Promise<void> => {
    if (exempt.getStore() || isExempt?.(path) || !(await read())) return;
    const context = activityContext.getStore();
    if (context) refused.add(context);
    throw frozenOut();
  };
