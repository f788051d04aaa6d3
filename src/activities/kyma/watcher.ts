import { hasFailed } from '../../lib/kube/health/workload.js';
import { partManagers } from '../../operations/kyma/rules/runtime-objects.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import { refOfTrack, watcherTrack } from '../../operations/rollout/rules/types.js';
import {
  deliveryText,
  watcherAnnotation,
  type WatcherRelease,
} from '../../operations/watcher/rules/release.js';
import { deleteInWaves } from '../../lib/kube/apply/index.js';
import type { ObjectId } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import { done, pollUntil, pollUntilNews, waitingFor } from '../runner/waits.js';
import { whyWatcherUnready } from '../watcher/health.js';
import type { KymaDeps } from './deps.js';
import { noteKept } from './kept.js';
import type { Parts } from './parts.js';
import { permittedWatcher } from './watcher-release.js';

export interface WatcherActivities {
  issueCertificate(ref: ObjectRef): Promise<void>;
  checkCaRotation(ref: ObjectRef): Promise<{ renewalRequested: boolean }>;
  /** False, having written nothing, while the certificate is not there yet or no release is permitted. */
  applyWatcherResources(ref: ObjectRef): Promise<boolean>;
  removeCertificate(ref: ObjectRef): Promise<void>;
  /** Returns an object that is still on its way out, if there is one. */
  removeWatcherResources(ref: ObjectRef): Promise<ObjectId | undefined>;
}

export interface WatcherWaits {
  awaitCertificate(ref: ObjectRef): Promise<WaitResult>;
  awaitWatcherReady(ref: ObjectRef): Promise<WaitResult>;
}

async function permittedTo(
  { store, runtimes, settings }: KymaDeps,
  ref: ObjectRef,
): Promise<{ kyma: Kyma; release?: WatcherRelease }> {
  const [kyma, gate, { client }] = await Promise.all([
    store.requireKyma(ref),
    store.gate(),
    runtimes.require(ref),
  ]);
  return { kyma, ...(await permittedWatcher(settings, gate, kyma, client)) };
}

// Each does nothing while the watcher is off: a run may have been planned before a restart turned it off.

export function createWatcherActivities(deps: KymaDeps, parts: Parts): WatcherActivities {
  const { store, runtimes, watcher } = deps;
  return {
    async issueCertificate(ref) {
      const [kyma] = await Promise.all([store.requireKyma(ref), assertStillOwner()]);
      await watcher?.issueCertificate(kyma);
    },

    async checkCaRotation(ref) {
      const [kyma] = await Promise.all([store.requireKyma(ref), assertStillOwner()]);
      return (await watcher?.checkCaRotation(kyma)) ?? { renewalRequested: false };
    },

    async applyWatcherResources(ref) {
      if (!watcher) return true;
      const { kyma, release } = await permittedTo(deps, ref);
      const objects = release && (await watcher.inspect(kyma, release)).objects;
      if (objects)
        await parts.apply('watcher', kyma, objects, {
          [watcherAnnotation]: deliveryText(kyma, release, Date.now()),
        });
      return !!objects;
    },

    async removeCertificate(ref) {
      await assertStillOwner();
      await watcher?.removeCertificate(ref.name);
    },

    async removeWatcherResources(ref) {
      const runtime = watcher && (await runtimes.find(ref));
      if (!runtime) return undefined;
      const ids = watcher.runtimeObjectIds();
      const options = { beforeStage: assertStillOwner, manager: partManagers.watcher, ownWebhooks: ids };
      const { left, kept } = await deleteInWaves(runtime.client, ids, options);
      await noteKept(deps, ref, 'watcher', kept);
      return left[0];
    },
  };
}

export function createWatcherWaits(deps: KymaDeps): WatcherWaits {
  const { store, runtimes, watcher, settings } = deps;
  return {
    async awaitCertificate(ref) {
      const kyma = await store.requireKyma(ref);
      return pollUntil(async () => {
        const missing = (await watcher?.inspect(kyma))?.waitingFor;
        if (missing) return waitingFor(`waiting for ${missing}`);
        const permitted = !watcher || (await permittedTo(deps, ref)).release;
        return permitted
          ? done
          : waitingFor(`waiting for the rollout ${refOfTrack(watcherTrack).name} to let a version through`);
      });
    },

    async awaitWatcherReady(ref) {
      const { client: runtime } = await runtimes.require(ref);
      return pollUntilNews(async () => {
        const unready = watcher && (await whyWatcherUnready(runtime, settings.syncNamespace));
        if (!unready) return done;
        if (hasFailed(unready, settings.failAfterMs))
          throw new PawlError(
            'WatcherUnhealthy',
            `SKR webhook deployment in backoff state: ${unready.message}`,
          );
        return waitingFor(unready.message);
      });
    },
  };
}
