// Lifecycle Manager's limits on parallel passes, as limits on activities. Only given values count.
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import pLimit, { type LimitFunction } from 'p-limit';
import type { CommonFlags } from './flags/index.js';

type PassLimit = Extract<keyof CommonFlags, `max-concurrent-${string}-reconciles`>;

/** As in controller-runtime, anything below 1 means 1. */
const givenLimit = (flags: CommonFlags, name: PassLimit): number =>
  flags.given(name) ? Math.max(1, flags[name]) : 0;

/** A Kyma's workflow does the work of three of those controllers, so their limits add up. */
export function activitySlots(flags: CommonFlags): number {
  const kymaPasses =
    givenLimit(flags, 'max-concurrent-kyma-reconciles') +
    givenLimit(flags, 'max-concurrent-manifest-reconciles');
  if (kymaPasses === 0 || flags.given('max-concurrent-activities')) return flags['max-concurrent-activities'];
  return kymaPasses + givenLimit(flags, 'max-concurrent-mandatory-modules-reconciles');
}

const limitFlags: Record<string, PassLimit> = {
  watcher: 'max-concurrent-watcher-reconciles',
  ca: 'max-concurrent-watcher-reconciles',
  mandatory: 'max-concurrent-mandatory-modules-deletion-reconciles',
};

/** These kinds have few objects, so their activities can queue inside the worker without filling it. */
export function limitByKind(flags: CommonFlags): ActivityInterceptorsFactory {
  const limits = new Map<string | undefined, LimitFunction>();
  for (const [kind, name] of Object.entries(limitFlags)) {
    if (flags.given(name)) limits.set(kind, pLimit(givenLimit(flags, name)));
  }
  return ({ info }) => {
    const limit = limits.get(info.workflowType);
    return limit ? { inbound: { execute: (input, next) => limit(next, input) } } : {};
  };
}
