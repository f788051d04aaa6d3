import { describe, idOf, isDeleting } from '../../../lib/kube/objects.js';
import type { WaitResult } from '../../../engine/operation.js';
import { hasFinalCode } from '../../../operations/shoot/rules/codes.js';
import {
  isFailingToMigrate,
  isMigrated,
  isMigrating,
  needsRestore,
  needsState,
} from '../../../operations/shoot/rules/extensions/migration.js';
import {
  inputsKey,
  isFailingToDelete,
  isSinceTrigger,
  needsTrigger,
  severeErrorOf,
  whyNotReady,
  type ExtensionObject,
} from '../../../operations/shoot/rules/extensions/protocol.js';
import {
  isDnsTarget,
  recordNameOf,
  wantedNamesOf,
} from '../../../operations/shoot/rules/extensions/specs.js';
import { extensionKinds, extensionTargets } from '../../../operations/shoot/rules/extensions/targets.js';
import { annotations, labels } from '../../../operations/shoot/rules/names.js';
import { annotate } from '../../../lib/kube/edits.js';
import type { Kind } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { PawlError } from '../../../lib/errors.js';
import { listServed } from '../../../lib/kube/client.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, type SeedContext } from './common.js';
import { copyRecordSecret, prepareExtensions, readInfrastructure } from './extension-specs.js';
import { restoreState } from './shoot-state.js';
import type { Extensions, ExtensionTarget, Met, ShootDescription, ShootNames } from './types.js';

const labelsOf = (target: ExtensionTarget): Record<string, string> | undefined =>
  target === 'operatingSystemConfigs' ? { [labels.mutatedByProvider]: 'true' } : undefined;

const kindOf = (target: ExtensionTarget): Kind => extensionKinds[extensionTargets[target].kind];

export function createExtensions(context: SeedContext): Extensions {
  const { seed, settings } = context;

  const existing = (shoot: ShootNames, target: ExtensionTarget): Promise<ExtensionObject[]> =>
    listServed<ExtensionObject>(seed, kindOf(target), {
      namespace: shoot.technicalId,
      name: isDnsTarget(target) ? recordNameOf(shoot.name, target) : undefined,
    });

  async function stale(shoot: ShootDescription, target: ExtensionTarget): Promise<ExtensionObject[]> {
    const wanted = wantedNamesOf(shoot, target);
    return (await existing(shoot, target)).filter(({ metadata }) => !wanted.includes(metadata.name));
  }

  async function remove(objects: ExtensionObject[]): Promise<Met> {
    for (const object of objects) {
      const confirmation = {
        [annotations.confirmDeletion]: 'true',
        [annotations.timestamp]: new Date().toISOString(),
      };
      await annotate(seed, object, confirmation, asPawl.manager);
      await seed.delete(object, { uid: object.metadata.uid });
    }
    return objects.length === 0;
  }

  function throwIfSevere(object: ExtensionObject, target: ExtensionTarget, lead: string): void {
    const severeAfterMs = settings.extensionSevereAfterMs ?? extensionTargets[target].severeAfterMs;
    const error = severeErrorOf(object, severeAfterMs, new Date());
    if (!error) return;
    const { description, codes } = error;
    throw new PawlError('ExtensionFailed', `${lead}: ${description}`, {
      codes,
      retryable: !hasFinalCode(codes),
    });
  }

  function checkGone(objects: ExtensionObject[], target: ExtensionTarget): WaitResult {
    for (const object of objects.filter(isFailingToDelete))
      throwIfSevere(object, target, `Failed to delete ${describe(object)}`);
    const [first] = objects;
    if (!first) return done;
    const error = first.status?.lastError?.description;
    return waitingFor(`${describe(first)} to be deleted${error ? `: ${error}` : ''}`);
  }

  async function checkWanted(
    shoot: ShootDescription,
    target: ExtensionTarget,
    whyNot: (object: ExtensionObject) => string | undefined,
  ): Promise<WaitResult> {
    const objects = await existing(shoot, target);
    const problems = wantedNamesOf(shoot, target).flatMap((name) => {
      const lead = `Error while waiting for ${describe(idOf(kindOf(target), name, shoot.technicalId))} to become ready`;
      const object = objects.find((candidate) => candidate.metadata.name === name && !isDeleting(candidate));
      if (!object) throw new PawlError('NotFound', `${lead}: it has been deleted`);
      const problem = whyNot(object);
      if (problem) throwIfSevere(object, target, `${lead}: error during reconciliation`);
      return problem ? [`${describe(object)}: ${problem}`] : [];
    });
    return problems[0] ? waitingFor(problems[0]) : done;
  }

  /** Returns the live object to update, or undefined if there is none or it had to be deleted first. */
  async function reusable(id: ExtensionObject): Promise<ExtensionObject | undefined> {
    let live = await seed.get<ExtensionObject>(id);
    // Recreate the object when the record type changes, or the extension would leave the old record behind.
    if (live && !isDeleting(live) && live.spec.recordType !== id.spec.recordType) {
      await remove([live]);
      live = await seed.get<ExtensionObject>(id);
    }
    if (live && isDeleting(live)) {
      throw new PawlError(
        'Conflict',
        `${describe(live)} can be created again only once its deletion has finished`,
      );
    }
    return live;
  }

  return {
    async trigger(shoot, target, { requested = false } = {}) {
      const { specs, unseen } = await prepareExtensions(context, shoot, target);
      let met = !isDnsTarget(target) || (await remove(await stale(shoot, target)));
      const refresh = requested || !(target === 'infrastructure' || isDnsTarget(target));
      for (const [name, spec] of Object.entries(specs)) {
        const wanted = { ...idOf(kindOf(target), name, shoot.technicalId), spec };
        const live = await reusable(wanted);
        const [inputs, now] = [digestOf([spec, unseen]), new Date()];
        const { timeoutMs } = extensionTargets[target];
        const needed = needsTrigger(live, { inputs, refresh, now, timeoutMs });
        met &&= !needed && !!live && !whyNotReady(live);
        if (!needed) continue;
        const ask = (operation: string): Promise<ExtensionObject> => {
          const request = {
            [annotations.operation]: operation,
            [annotations.timestamp]: now.toISOString(),
            [inputsKey]: inputs,
          };
          const metadata = { ...wanted.metadata, labels: labelsOf(target), annotations: request };
          return seed.apply({ ...wanted, metadata }, asPawl);
        };
        const object = live ?? (shoot.restoring ? await ask('wait-for-state') : undefined);
        if (object && shoot.restoring && needsState(object)) await restoreState(context, shoot, object);
        await ask(object && needsRestore(object) ? 'restore' : 'reconcile');
      }
      return met;
    },

    async renewCredentials(shoot, target) {
      if (isDnsTarget(target)) await copyRecordSecret(context, shoot, target);
    },

    async checkReady(shoot, target) {
      const unwanted = isDnsTarget(target) ? checkGone(await stale(shoot, target), target) : done;
      return unwanted.done ? checkWanted(shoot, target, whyNotReady) : unwanted;
    },

    checkMachineDeployments: (shoot) =>
      checkWanted(shoot, 'worker', (worker) =>
        isSinceTrigger(worker, worker.status?.machineDeploymentsLastUpdateTime)
          ? undefined
          : whyNotReady(worker),
      ),

    async infrastructureNetworks(shoot) {
      const {
        networking = {},
        nodesCIDR,
        egressCIDRs = [],
      } = (await readInfrastructure(seed, shoot))?.status ?? {};
      const { nodes = [], pods = [], services = [] } = networking;
      return {
        nodes: [...new Set([...(nodesCIDR ? [nodesCIDR] : []), ...nodes])],
        pods,
        services,
        egressCIDRs,
      };
    },

    async migrate(shoot, target) {
      const objects = (await existing(shoot, target)).filter((object) => !isMigrated(object));
      const request = {
        [annotations.operation]: 'migrate',
        [annotations.timestamp]: new Date().toISOString(),
      };
      const { timeoutMs } = extensionTargets[target];
      for (const object of objects.filter((each) => !isMigrating(each, timeoutMs, new Date())))
        await annotate(seed, object, request, asPawl.manager);
      return objects.length === 0;
    },

    async checkMigrated(shoot, target) {
      const objects = (await existing(shoot, target)).filter((object) => !isMigrated(object));
      for (const object of objects.filter(isFailingToMigrate))
        throwIfSevere(object, target, `Error while waiting for ${describe(object)} to be migrated`);
      return objects[0] ? waitingFor(`${describe(objects[0])} to be migrated`) : done;
    },

    delete: async (shoot, target) => remove(await existing(shoot, target)),
    checkDeleted: async (shoot, target) => checkGone(await existing(shoot, target), target),
    deleteStale: async (shoot, target) => remove(await stale(shoot, target)),
    checkStaleDeleted: async (shoot, target) => checkGone(await stale(shoot, target), target),
  };
}
