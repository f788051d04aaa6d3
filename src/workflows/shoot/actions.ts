// What the tasks of the shoot flows do.
import type { Met, ShootActivities, StaleTarget } from '../../activities/shoot/activities.js';
import type { ShootWaits } from '../../activities/shoot/waits.js';
import type { WaitResult } from '../../engine/operation.js';
import type { Component } from '../../operations/shoot/rules/control-plane/description.js';
import type { DnsTarget } from '../../operations/shoot/rules/extensions/specs.js';
import { extensionTargets, type ExtensionTarget } from '../../operations/shoot/rules/extensions/targets.js';
import type { ShootOperation, ShootRef } from '../../operations/shoot/rules/plan.js';
import { task, type Action, type Task } from './tasks.js';

type Waiting = (waits: ShootWaits) => Promise<WaitResult<unknown>>;
type Working<T = unknown> = (work: ShootActivities) => Promise<T>;

/** A request, and the wait for its outcome. Each is a task. */
export interface Exchange {
  ask: Action;
  /** Waits, unless the request was already met. After a failure or interruption it first asks again. */
  answer: Action;
}

export interface Actions {
  wait(minutes: number, waiting: Waiting): Action;
  advance(minutes: number, working: Working<WaitResult>): Action;
  service(): Exchange;
  rollout(component: Component, minutes?: number): Exchange;
  /** Waits until etcd runs with the shoot's data, and restores that if it is lost or a person has asked. */
  data(): Action;
  removal(...components: Component[]): Exchange;
  reconciliation(target: ExtensionTarget, waiting?: Waiting): Exchange;
  staleRemoval(target: StaleTarget): Exchange;
  destruction(target: ExtensionTarget): Exchange;
  /** A DNS record is requested and awaited in one task. */
  record(target: DnsTarget): Action;
  recordRemoval(target: DnsTarget): Action;
}

export const write =
  (working: Working): Action =>
  ({ work }) =>
    working(work);

export function exchange(request: Working<Met | void>, wait: Action, repeat: Working = request): Exchange {
  let met: Met | void = false;
  const ask: Action = async ({ work }) => (met = await request(work));
  const answer: Action = async (context) => {
    if (met) return;
    if (context.again) await repeat(context.work);
    await wait(context);
  };
  return { ask, answer };
}

export function actionsFor(shoot: ShootRef, { waitTimeoutMs, highlyAvailable }: ShootOperation): Actions {
  const limit = (minutes: number): { timeoutMs: number } => ({
    timeoutMs: waitTimeoutMs ?? minutes * 60_000,
  });
  const minutesFor = (target: ExtensionTarget): number => extensionTargets[target].timeoutMs / 60_000;
  const wait: Actions['wait'] =
    (minutes, waiting) =>
    ({ until }) =>
      until(waiting, limit(minutes));
  return {
    wait,
    advance:
      (minutes, working) =>
      ({ advance }) =>
        advance(working, limit(minutes)),
    service: () =>
      exchange(
        (work) => work.deployApiServerService(shoot),
        wait(10, (waits) => waits.awaitApiServerService(shoot)),
      ),
    rollout: (component, minutes = 5) =>
      exchange(
        (work) => work.deployShootComponent(shoot, component),
        wait(minutes, (waits) => waits.awaitShootComponent(shoot, component)),
      ),
    data:
      () =>
      async ({ work, until, advance, again }) => {
        if (again) await work.deployShootComponent(shoot, 'etcd-main');
        // One of three members may have to be replaced before etcd gets ready, and a wait cannot write.
        if (highlyAvailable || (await until((waits) => waits.awaitShootData(shoot), limit(5))))
          await advance((each) => each.ensureShootData(shoot), limit(30));
      },
    removal: (...components) =>
      exchange(
        (work) => work.deleteShootComponents(shoot, components),
        wait(5, (waits) => waits.awaitShootComponentsGone(shoot, components)),
      ),
    reconciliation: (target, waiting = (waits) => waits.awaitShootExtension(shoot, target)) =>
      exchange(
        (work) => work.triggerShootExtension(shoot, target),
        wait(minutesFor(target), waiting),
        (work) => work.retriggerShootExtension(shoot, target),
      ),
    staleRemoval: (target) =>
      exchange(
        (work) => work.deleteStaleShootExtensions(shoot, target),
        wait(3, (waits) => waits.awaitStaleShootExtensionsGone(shoot, target)),
        async (work) => {
          await work.renewShootCredentials(shoot, target);
          await work.deleteStaleShootExtensions(shoot, target);
        },
      ),
    destruction: (target) =>
      exchange(
        (work) => work.deleteShootExtension(shoot, target),
        wait(minutesFor(target), (waits) => waits.awaitShootExtensionGone(shoot, target)),
        async (work) => {
          await work.renewShootCredentials(shoot, target);
          await work.deleteShootExtension(shoot, target);
        },
      ),
    record: (target) => async (context) => {
      if (await context.work.triggerShootExtension(shoot, target)) return;
      await wait(minutesFor(target), (waits) => waits.awaitShootExtension(shoot, target))(context);
      await context.work.completeShootTask(shoot, target);
    },
    recordRemoval: (target) => async (context) => {
      // Always copy the credentials: no earlier step does, and a new run cannot tell that they were wrong.
      await context.work.renewShootCredentials(shoot, target);
      if (await context.work.deleteShootExtension(shoot, target)) return;
      await wait(minutesFor(target), (waits) => waits.awaitShootExtensionGone(shoot, target))(context);
    },
  };
}

/** The tasks with which both a reconciliation and a deletion begin. */
export function groundwork(
  shoot: ShootRef,
  { workers }: ShootOperation,
): Record<'namespace' | 'account' | 'secrets' | 'references', Task> {
  const deploying = {
    namespace: write((work) => work.deployShootNamespace(shoot)),
    account: write((work) => work.deployCloudProviderSecret(shoot)),
    secrets: write((work) => work.initializeShootSecrets(shoot)),
    references: write((work) => work.deployReferencedResources(shoot)),
  };
  return {
    namespace: task('namespace', [], deploying.namespace),
    account: task('account', ['namespace'], deploying.account, !workers),
    secrets: task('secrets', ['namespace'], deploying.secrets),
    references: task('references', ['namespace'], deploying.references),
  };
}
