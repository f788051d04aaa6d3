// The writing steps of shoot operations. Each is safe to repeat.
import { isDeleting } from '../../lib/kube/objects.js';
import type { WaitResult } from '../../engine/operation.js';
import { reasonBeforeChange } from '../../operations/shoot/rules/backups/schedule.js';
import { throwForceable } from '../../operations/shoot/rules/codes.js';
import { advertisedAddressesOf } from '../../operations/shoot/rules/describe.js';
import { tasks } from '../../operations/shoot/rules/names.js';
import type { Chore, ShootRef, Start } from '../../operations/shoot/rules/plan.js';
import {
  lastRunVersionOf,
  recordKeys,
  recordOf,
  recordWith,
  runningVersionOf,
} from '../../operations/shoot/rules/record.js';
import { tasksAnnotation, tasksOf, withAnnotations } from '../../operations/shoot/rules/requests.js';
import { classOf, messageOf } from '../../lib/errors.js';
import { ensureData, ensureKeys } from './backups/ensure.js';
import { listKeys, retiringKeys } from './backups/keys.js';
import { deleteSnapshots, safeguard } from './backups/take.js';
import { growEtcd, repairEtcd } from './availability.js';
import { doChore } from './chores.js';
import { deleteCluster, refreshCluster } from './cluster.js';
import { isApiServerRunning } from './connection.js';
import type { ShootDependencies } from './dependencies.js';
import { recordEncryption } from './encryption-status.js';
import { finishDeletion, finishReconciliation } from './finish.js';
import { releaseKyma } from './kyma-access.js';
import { createMoveActivities, type MoveActivities } from './move/activities.js';
import { beginServing } from './move/destination.js';
import { carryKeys } from './move/snapshots.js';
import { recordNetworks } from './networks.js';
import { confirmSettings } from './seed/settings.js';
import type { CleanupStage, Component, ExtensionTarget, KeyProgress, Met } from './seed/types.js';
import { startOperation, type StartOutcome } from './start.js';
import { scopesFor, type Described } from './step-scope.js';
import { editShoot, editStatus } from './store.js';
import { noteVersionRun } from './version-run.js';

export type { Met };
export type StaleTarget = 'operatingSystemConfigs' | 'extensions';

export interface ShootActivities extends MoveActivities {
  startShootOperation(ref: ShootRef, start: Start): Promise<StartOutcome>;
  finishShootReconciliation(ref: ShootRef, start: Start): Promise<void>;
  finishShootDeletion(ref: ShootRef, start: Start): Promise<void>;
  doShootChore(ref: ShootRef, chore: Chore): Promise<void>;

  deployShootNamespace(ref: ShootRef): Promise<void>;
  deployCloudProviderSecret(ref: ShootRef): Promise<void>;
  deployReferencedResources(ref: ShootRef): Promise<void>;
  initializeShootSecrets(ref: ShootRef): Promise<void>;
  deployApiServerService(ref: ShootRef): Promise<Met>;
  advertiseShootAddresses(ref: ShootRef): Promise<void>;
  deployShootComponent(ref: ShootRef, component: Component): Promise<Met>;
  ensureShootData(ref: ShootRef): Promise<WaitResult>;
  /** Takes the next step towards three members. Call it until it is done. */
  growShootEtcd(ref: ShootRef): Promise<WaitResult>;
  /** Takes a snapshot if this operation upgrades the shoot or rotates a credential. */
  snapshotShootBeforeChange(ref: ShootRef): Promise<void>;
  deployShootAccess(ref: ShootRef): Promise<void>;
  deploySystemComponents(ref: ShootRef): Promise<void>;
  triggerShootExtension(ref: ShootRef, target: ExtensionTarget): Promise<Met>;
  /** Triggers again after a failed or interrupted wait, unless the extension has finished meanwhile. */
  retriggerShootExtension(ref: ShootRef, target: ExtensionTarget): Promise<void>;
  /** Copies an extension's results to the Shoot, and removes its entry from the `tasks` annotation. */
  completeShootTask(ref: ShootRef, target: keyof typeof tasks): Promise<void>;
  deleteStaleShootExtensions(ref: ShootRef, target: StaleTarget): Promise<Met>;
  switchShootKeys(ref: ShootRef): Promise<WaitResult<KeyProgress>>;
  /** Once it has settled, the Shoot's status says which resources are encrypted. */
  reencryptShoot(ref: ShootRef): Promise<WaitResult<KeyProgress>>;
  dropOldShootAuthorities(ref: ShootRef): Promise<WaitResult>;
  renewShootTokens(ref: ShootRef): Promise<WaitResult>;
  hibernateControlPlane(ref: ShootRef): Promise<WaitResult>;
  cleanUpShootSecrets(ref: ShootRef): Promise<string[]>;

  removeKymaAccess(ref: ShootRef): Promise<void>;
  cleanShoot(ref: ShootRef, stage: CleanupStage, skipCleanup: boolean): Promise<WaitResult>;
  /** Copies the credentials again before a deletion. A failed copy is only logged. */
  renewShootCredentials(ref: ShootRef, target: ExtensionTarget): Promise<void>;
  deleteShootExtension(ref: ShootRef, target: ExtensionTarget): Promise<Met>;
  deleteShootComponents(ref: ShootRef, components: Component[]): Promise<void>;
  deleteApiServerService(ref: ShootRef): Promise<void>;
  deleteReferencedResources(ref: ShootRef): Promise<void>;
  deleteClusterObject(ref: ShootRef): Promise<void>;
  purgeShootNamespace(ref: ShootRef): Promise<void>;
  deleteShootNamespace(ref: ShootRef): Promise<void>;
  /** A forced deletion only warns if that fails. */
  deleteShootSnapshots(ref: ShootRef, forced: boolean): Promise<void>;
}

export function createShootActivities(deps: ShootDependencies): ShootActivities {
  const { garden, seed } = deps;
  const { namespace, secrets, controlPlane, access, extensions, inside } = deps.seedSide;
  const { keySwitch, oldTrust } = deps.seedSide;
  const { described, placed } = scopesFor(deps, 'writer');

  /** During a deletion the source may be gone already, and then the seed's existing copy stays in use. */
  const copy = ({ live }: Described, copying: Promise<void>): Promise<void> =>
    copying.catch((error: unknown) => {
      if (!isDeleting(live) || classOf(error) !== 'NotFound') throw error;
    });

  async function trigger({ live, shoot }: Described, target: ExtensionTarget): Promise<Met> {
    const requested = target in tasks && tasksOf(live).includes(tasks[target as keyof typeof tasks]);
    return (await extensions.trigger(shoot, target, { requested })) && !requested;
  }

  /** Copies the Secrets again, because a failing extension is usually fixed by correcting one of them. */
  async function renew(scope: Described, target: ExtensionTarget): Promise<void> {
    await copy(scope, extensions.renewCredentials(scope.shoot, target));
    await copy(scope, namespace.deployCloudProviderSecret(scope.shoot));
    await copy(scope, namespace.deployReferencedResources(scope.shoot));
  }

  return {
    ...createMoveActivities(deps),
    startShootOperation: (ref, start) => startOperation(deps, ref, start),
    finishShootReconciliation: (ref, start) => finishReconciliation(deps, ref, start),
    finishShootDeletion: (ref, start) => finishDeletion(deps, ref, start),
    doShootChore: (ref, chore) => doChore(deps, ref, chore),

    deployShootNamespace: described(({ shoot }) => namespace.deploy(shoot)),
    deployCloudProviderSecret: described((scope) =>
      copy(scope, namespace.deployCloudProviderSecret(scope.shoot)),
    ),
    deployReferencedResources: described((scope) =>
      copy(scope, namespace.deployReferencedResources(scope.shoot)),
    ),
    initializeShootSecrets: described(async (scope) => {
      await carryKeys(deps, scope.live);
      const replacing = await ensureKeys(deps, scope);
      const keySalt = replacing ? recordOf(scope.live).operation?.id : undefined;
      await secrets.initialize({ ...scope.shoot, keySalt });
      await listKeys(deps, scope);
      await refreshCluster(deps, scope.live);
    }),
    deployApiServerService: described(({ shoot }) => controlPlane.deployService(shoot)),
    advertiseShootAddresses: described(async ({ ref, shoot }) => {
      const service = await controlPlane.checkService(shoot);
      const addresses = advertisedAddressesOf(shoot, service.done ? service.value : undefined, access.urlOf);
      await editStatus(garden, ref, () => addresses && { advertisedAddresses: addresses });
    }),
    deployShootComponent: described(async ({ ref, live, shoot }, component: Component) => {
      // A restore under way deploys etcd in its own way.
      if (component === 'etcd-main' && live.status?.backup?.restore) return false;
      if (component === 'kube-apiserver') await beginServing(deps, live);
      const met = await controlPlane.deploy(shoot, component);
      // Record the version now, because from here on etcd may hold data that older versions cannot read.
      if (component === 'kube-apiserver' && runningVersionOf(live) !== shoot.version)
        await editShoot(garden, ref, (current) =>
          withAnnotations(current, {
            [recordKeys.version]: shoot.version,
            [recordKeys.lastRun]: lastRunVersionOf(current),
          }),
        );
      return met;
    }),
    ensureShootData: described(async (scope) => {
      const ensuring = ensureData(deps, scope);
      const result = await (scope.shoot.deleting ? ensuring.catch(throwForceable) : ensuring);
      if (!result.done) await repairEtcd(deps, scope);
      return result;
    }),
    growShootEtcd: described((scope) => growEtcd(deps, scope)),
    snapshotShootBeforeChange: described(async (scope) => {
      const reason = reasonBeforeChange(scope.live, scope.shoot.version);
      if (reason) await safeguard(deps, scope, reason);
    }),
    deployShootAccess: described(async ({ ref, live, shoot }) => {
      await confirmSettings(seed, shoot);
      const deploying = access.deploy(shoot);
      await (shoot.deleting ? deploying.catch(throwForceable) : deploying);
      await noteVersionRun(deps, live, shoot);
      if (recordOf(live).creation === 'begun' && (await isApiServerRunning(seed, shoot))) {
        await controlPlane.guardData(shoot);
        await editShoot(garden, ref, (current) =>
          withAnnotations(current, recordWith(current, { creation: 'reached' })),
        );
      }
    }),
    deploySystemComponents: described(({ shoot }) => deps.seedSide.nodes.deploySystemComponents(shoot)),
    triggerShootExtension: described(trigger),
    retriggerShootExtension: described(async (scope, target: ExtensionTarget) => {
      await renew(scope, target);
      const ready = await extensions.checkReady(scope.shoot, target).catch(() => undefined);
      if (!ready?.done) await trigger(scope, target);
    }),
    completeShootTask: described(async ({ ref, shoot }, target: keyof typeof tasks) => {
      if (target === 'infrastructure') await recordNetworks(deps, ref, shoot);
      await editShoot(garden, ref, (live) =>
        withAnnotations(live, tasksAnnotation(tasksOf(live).filter((task) => task !== tasks[target]))),
      );
    }),
    deleteStaleShootExtensions: described(({ shoot }, target: StaleTarget) =>
      extensions.deleteStale(shoot, target),
    ),
    switchShootKeys: described(({ shoot }) => keySwitch.switchKeys(shoot)),
    reencryptShoot: described(async (scope) => {
      const result = await keySwitch.reencrypt(scope.shoot);
      if (result.done && result.value === 'settled') await recordEncryption(deps, scope);
      return result;
    }),
    dropOldShootAuthorities: described(({ shoot }) => oldTrust.dropAuthorities(shoot)),
    renewShootTokens: described(({ shoot }) => oldTrust.renewTokens(shoot)),
    hibernateControlPlane: described((scope) =>
      controlPlane.hibernate(scope.shoot, () => safeguard(deps, scope, 'hibernation')),
    ),
    cleanUpShootSecrets: described((scope) => retiringKeys(deps, scope, () => secrets.cleanUp(scope.shoot))),

    removeKymaAccess: placed(({ live }) => releaseKyma(deps, live)),
    cleanShoot: placed(({ place }, stage: CleanupStage, skipCleanup: boolean) =>
      inside.clean(place, stage, { skipCleanup }).catch(throwForceable),
    ),
    renewShootCredentials: (ref, target) =>
      described(renew)(ref, target).catch((error: unknown) =>
        deps.log.warn({ error: messageOf(error) }, "could not copy a shoot's credentials again"),
      ),
    deleteShootExtension: placed(({ place }, target: ExtensionTarget) => extensions.delete(place, target)),
    deleteShootComponents: placed(async ({ place }, components: Component[]) => {
      for (const component of components) await controlPlane.delete(place, component);
    }),
    deleteApiServerService: placed(({ place }) => controlPlane.deleteService(place)),
    deleteReferencedResources: placed(({ place }) => namespace.deleteReferencedResources(place)),
    deleteClusterObject: placed(({ live }) => deleteCluster(seed, live)),
    purgeShootNamespace: placed(({ place }) => namespace.purge(place)),
    deleteShootSnapshots: placed(({ live }, forced: boolean) =>
      deleteSnapshots(deps, live).catch((error: unknown) =>
        forced ? deps.events.warning(live, 'SnapshotsLeft', error) : throwForceable(error),
      ),
    ),
    deleteShootNamespace: placed(({ place }) => namespace.delete(place)),
  };
}
