// The waits of shoot operations. They only read.
import type { WaitResult } from '../../engine/operation.js';
import { throwForceable } from '../../operations/shoot/rules/codes.js';
import type { ShootRef } from '../../operations/shoot/rules/plan.js';
import { classOf, messageOf } from '../../lib/errors.js';
import { done, pollUntil, waitingFor } from '../runner/waits.js';
import type { StaleTarget } from './activities.js';
import { checkData } from './backups/ensure.js';
import { desiredShootClient } from './connection.js';
import type { ShootDependencies } from './dependencies.js';
import { createMoveWaits, type MoveWaits } from './move/activities.js';
import type { Component, ExtensionTarget } from './seed/types.js';
import { scopesFor } from './step-scope.js';

export interface ShootWaits extends MoveWaits {
  awaitApiServerService(ref: ShootRef): Promise<WaitResult<string>>;
  awaitShootComponent(ref: ShootRef, component: Component): Promise<WaitResult>;
  /** Done with true if a restore is due. */
  awaitShootData(ref: ShootRef): Promise<WaitResult<boolean>>;
  awaitShootConnection(ref: ShootRef): Promise<WaitResult>;
  awaitShootExtension(ref: ShootRef, target: ExtensionTarget): Promise<WaitResult>;
  awaitMachineDeployments(ref: ShootRef): Promise<WaitResult>;
  awaitStaleShootExtensionsGone(ref: ShootRef, target: StaleTarget): Promise<WaitResult>;
  awaitRootCaPublished(ref: ShootRef): Promise<WaitResult>;
  awaitControllerManagerActive(ref: ShootRef): Promise<WaitResult>;
  awaitShootExtensionGone(ref: ShootRef, target: ExtensionTarget): Promise<WaitResult>;
  awaitShootComponentsGone(ref: ShootRef, components: Component[]): Promise<WaitResult>;
  awaitShootNamespaceGone(ref: ShootRef): Promise<WaitResult>;
}

/** Polling faster is pointless, because nothing that a shoot waits for is quicker than this. */
const shortestIntervalMs = 400;

const poll = <T>(check: () => Promise<WaitResult<T>>): Promise<WaitResult<T>> =>
  pollUntil(check, shortestIntervalMs);

/** Treats the errors of an API server that is still rolling out as a reason to keep waiting. */
function notYet(error: unknown): WaitResult {
  if (!['Unreachable', 'VersionMismatch'].includes(classOf(error))) throw error;
  return waitingFor(messageOf(error));
}

export function createShootWaits(deps: ShootDependencies): ShootWaits {
  const { namespace, controlPlane, extensions, inside } = deps.seedSide;
  const { described, placed } = scopesFor(deps, 'reader');
  return {
    ...createMoveWaits(deps),
    awaitApiServerService: placed(({ place }) => poll(() => controlPlane.checkService(place))),
    awaitShootComponent: placed(({ place }, component: Component) =>
      poll(() => controlPlane.checkRolledOut(place, component)),
    ),
    awaitShootData: placed(({ live, place }) => poll(() => checkData(deps, live, place))),
    awaitShootConnection: described(({ shoot }) => {
      const connecting = poll(() => desiredShootClient(deps, shoot).then(() => done, notYet));
      return shoot.deleting ? connecting.catch(throwForceable) : connecting;
    }),
    awaitShootExtension: described(({ shoot }, target: ExtensionTarget) =>
      poll(() => extensions.checkReady(shoot, target)),
    ),
    awaitMachineDeployments: described(({ shoot }) => poll(() => extensions.checkMachineDeployments(shoot))),
    awaitStaleShootExtensionsGone: described(({ shoot }, target: StaleTarget) =>
      poll(() => extensions.checkStaleDeleted(shoot, target)),
    ),
    awaitRootCaPublished: placed(({ place }) => poll(() => inside.checkRootCaPublished(place))),
    awaitControllerManagerActive: placed(({ place }) =>
      poll(() => inside.checkControllerManagerActive(place)).catch(throwForceable),
    ),
    awaitShootExtensionGone: placed(({ place }, target: ExtensionTarget) =>
      poll(() => extensions.checkDeleted(place, target)),
    ),
    awaitShootComponentsGone: placed(({ place }, components: Component[]) =>
      poll(async () => {
        for (const component of components) {
          const gone = await controlPlane.checkDeleted(place, component);
          if (!gone.done) return gone;
        }
        return done;
      }),
    ),
    awaitShootNamespaceGone: placed(({ place }) => poll(() => namespace.checkDeleted(place))),
  };
}
