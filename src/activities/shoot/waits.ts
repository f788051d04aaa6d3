// The waits of shoot operations. They only read.
import type { WaitResult } from '../../domain/operation.js';
import type { ShootRef } from '../../domain/shoot/plan.js';
import { classOf, messageOf } from '../../support/errors.js';
import { done, pollUntil, waitingFor } from '../runtime/waits.js';
import type { StaleTarget } from './activities.js';
import { desiredShootClient } from './connection.js';
import type { ShootDependencies } from './dependencies.js';
import type { Component, ExtensionTarget } from './seed/types.js';
import { scopesFor } from './step-scope.js';

export interface ShootWaits {
  awaitApiServerService(ref: ShootRef): Promise<WaitResult<string>>;
  awaitShootComponent(ref: ShootRef, component: Component): Promise<WaitResult>;
  awaitShootConnection(ref: ShootRef): Promise<WaitResult>;
  awaitShootExtension(ref: ShootRef, target: ExtensionTarget): Promise<WaitResult>;
  awaitMachineDeployments(ref: ShootRef): Promise<WaitResult>;
  awaitStaleShootExtensionsGone(ref: ShootRef, target: StaleTarget): Promise<WaitResult>;
  awaitRootCaPublished(ref: ShootRef): Promise<WaitResult>;
  awaitControllerManagerActive(ref: ShootRef): Promise<WaitResult>;
  awaitShootExtensionGone(ref: ShootRef, target: ExtensionTarget): Promise<WaitResult>;
  awaitShootComponentGone(ref: ShootRef, component: Component): Promise<WaitResult>;
  awaitShootNamespaceGone(ref: ShootRef): Promise<WaitResult>;
}

/** What an API server that is still rolling out may answer. */
function notYet(error: unknown): WaitResult {
  if (!['Unreachable', 'VersionMismatch'].includes(classOf(error))) throw error;
  return waitingFor(messageOf(error));
}

export function createShootWaits(deps: ShootDependencies): ShootWaits {
  const { namespace, controlPlane, extensions, inside } = deps.seedSide;
  const { described, placed } = scopesFor(deps, 'reader');
  return {
    awaitApiServerService: placed(({ place }) => pollUntil(() => controlPlane.checkService(place))),
    awaitShootComponent: placed(({ place }, component: Component) =>
      pollUntil(() => controlPlane.checkRolledOut(place, component)),
    ),
    awaitShootConnection: described(({ shoot }) =>
      pollUntil(() => desiredShootClient(deps, shoot).then(() => done, notYet)),
    ),
    awaitShootExtension: described(({ shoot }, target: ExtensionTarget) =>
      pollUntil(() => extensions.checkReady(shoot, target)),
    ),
    awaitMachineDeployments: described(({ shoot }) =>
      pollUntil(() => extensions.checkMachineDeployments(shoot)),
    ),
    awaitStaleShootExtensionsGone: described(({ shoot }, target: StaleTarget) =>
      pollUntil(() => extensions.checkStaleDeleted(shoot, target)),
    ),
    awaitRootCaPublished: placed(({ place }) => pollUntil(() => inside.checkRootCaPublished(place))),
    awaitControllerManagerActive: placed(({ place }) =>
      pollUntil(() => inside.checkControllerManagerActive(place)),
    ),
    awaitShootExtensionGone: placed(({ place }, target: ExtensionTarget) =>
      pollUntil(() => extensions.checkDeleted(place, target)),
    ),
    awaitShootComponentGone: placed(({ place }, component: Component) =>
      pollUntil(() => controlPlane.checkDeleted(place, component)),
    ),
    awaitShootNamespaceGone: placed(({ place }) => pollUntil(() => namespace.checkDeleted(place))),
  };
}
