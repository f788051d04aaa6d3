import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import { createDeletionActivities, type DeletionActivities } from './deletion.js';
import type { KymaDeps } from './deps.js';
import { createDefaultResource } from './default-resource.js';
import type { Applied, ModuleTarget } from './establish.js';
import { reviewKept } from './kept.js';
import type { Parts } from './parts.js';
import { awaitRolloutRecords, wakeRollouts } from './permit.js';
import { pruneModule } from './prune.js';
import { awaitModuleReady, helpWorkloads } from './readiness.js';
import { createSyncActivities, type SyncActivities } from './sync.js';
import { withTelemetry } from './telemetry.js';
import {
  awaitRuntimeObjectGone,
  awaitUsersResourcesGone,
  deleteManifest,
  deleteModuleResources,
  releaseManifest,
  reportOrphan,
  uninstallModule,
  unmanageModule,
} from './uninstall.js';
import {
  createWatcherActivities,
  createWatcherWaits,
  type WatcherActivities,
  type WatcherWaits,
} from './watcher.js';
import { writeManifest } from './write-manifest.js';

const moduleActivities = {
  writeManifest,
  pruneModule,
  createDefaultResource,
  helpWorkloads,
  deleteManifest,
  deleteModuleResources,
  uninstallModule,
  releaseManifest,
  unmanageModule,
  reportOrphan,
  reviewKept,
  wakeRollouts,
};
const moduleWaits = {
  awaitModuleReady,
  awaitUsersResourcesGone,
  awaitRuntimeObjectGone,
  awaitRolloutRecords,
};

/** The same functions, with their dependencies supplied. */
type Bound<T> = {
  [Name in keyof T]: T[Name] extends (deps: KymaDeps, ...rest: infer Rest) => infer Result
    ? (...rest: Rest) => Result
    : never;
};

const bind = <T extends Record<string, (deps: KymaDeps, ...rest: never[]) => unknown>>(
  deps: KymaDeps,
  functions: T,
): Bound<T> =>
  Object.fromEntries(
    Object.entries(functions).map(([name, activity]) => [name, activity.bind(null, deps)]),
  ) as Bound<T>;

type OwnActivities = SyncActivities & WatcherActivities & DeletionActivities & Bound<typeof moduleActivities>;

/** `establishOwnership` is shared with packages, and reaches modules through the Kyma's handler. */
export type KymaActivities = OwnActivities & {
  establishOwnership(ref: ObjectRef, target: ModuleTarget): Promise<WaitResult<Applied | undefined>>;
};
export type KymaWaits = WatcherWaits & Bound<typeof moduleWaits>;

export const createKymaActivities = (deps: KymaDeps, parts: Parts): OwnActivities =>
  withTelemetry(deps, {
    ...createSyncActivities(deps, parts),
    ...createWatcherActivities(deps, parts),
    ...createDeletionActivities(deps),
    ...bind(deps, moduleActivities),
  });

export const createKymaWaits = (deps: KymaDeps): KymaWaits =>
  withTelemetry(deps, { ...createWatcherWaits(deps), ...bind(deps, moduleWaits) });
