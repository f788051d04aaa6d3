import { convergedOf, holdOf } from '../../engine/annotations.js';
import type { ObjectRef } from '../../engine/operation.js';
import { inputsOf, isResponsible, type OperationRules } from './rules/decide.js';
import { moveDutyOf } from './rules/move.js';
import { seedProblem } from './rules/seed.js';
import { gardenKinds, type Seed, type Shoot } from './rules/types.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher, ObserveOptions } from '../../engine/dispatcher/types.js';
import { editOfInput, withWriters } from '../../engine/edits.js';

interface WatchDeps {
  garden: KubeClient;
  seedName: string;
  rules: OperationRules;
  dispatcher: Dispatcher;
  log: Logger;
  signal: AbortSignal;
  /** Called when the Seed appears or its spec changes. */
  seedChanged(): void;
}

const refOf = ({ metadata: { namespace, name } }: Shoot): ObjectRef => ({ kind: 'shoot', namespace, name });

/** Starts an operation when a Shoot of this seed, or the Seed itself, changes. Resolves once in sync. */
export async function watchShoots(deps: WatchDeps): Promise<void> {
  const { garden, seedName, rules, dispatcher, log, signal } = deps;
  const failed = (error: Error): void =>
    log.warn({ error: error.message }, 'a watch of the garden is recovering');
  const isReady = (seed: Seed | undefined): boolean => !!seed && !seedProblem(seed, rules.identity);
  let allShoots = (): Shoot[] => [];

  const isOurs = (shoot: Shoot): boolean => isResponsible(shoot, seedName, seeds.all());

  function observe(shoot: Shoot, options?: ObserveOptions): void {
    if (isOurs(shoot))
      dispatcher.observe(refOf(shoot), shoot, inputsOf(shoot, seeds.get(seedName), rules), options);
    else dispatcher.forget(refOf(shoot));
  }

  function dutyKeyOf(shoot: Shoot): string | undefined {
    const duty = moveDutyOf(shoot, seedName);
    return duty && [duty, shoot.status?.move?.snapshot, !!holdOf(shoot)].join();
  }

  function observeAll(seed: Seed | undefined, previous: Seed | undefined): void {
    const trigger = editOfInput('Seed', seed, previous);
    for (const shoot of allShoots()) observe(shoot, { fleetWide: true, trigger });
  }

  const seeds = garden.watch<Seed>(gardenKinds.Seed, {
    signal,
    failed,
    deleted: (seed) => observeAll(undefined, seed),
    changed(seed, previous) {
      observeAll(seed, previous);
      if (seed.metadata.name !== seedName) return;
      if (seed.metadata.generation !== seed.status?.observedGeneration) deps.seedChanged();
      if (isReady(previous) || !isReady(seed)) return;
      for (const shoot of allShoots().filter(isOurs))
        if (shoot.status?.lastOperation?.state === 'Error')
          dispatcher.notify(refOf(shoot), 'the seed is ready', { fleetWide: true });
    },
  });
  await seeds.synced;

  const shoots = garden.watch<Shoot>(gardenKinds.Shoot, {
    signal,
    failed,
    keep: withWriters,
    changed(shoot, previous) {
      observe(shoot);
      // A duty leaves no mark on the Shoot, which is another seed's. Its run also needs to hear of its end.
      const [now, before] = [shoot, previous].map((each) => each && dutyKeyOf(each));
      if (now !== before) dispatcher.notify(refOf(shoot), 'a move', { fleetWide: !previous });
    },
    deleted(shoot) {
      dispatcher.forget(refOf(shoot));
      // Somebody removed the finalizer, and a run may still be at work on what is no longer there.
      const { type, state } = shoot.status?.lastOperation ?? {};
      const finished = type === 'Delete' && state === 'Succeeded';
      if (isOurs(shoot) && !finished && !convergedOf(shoot)) dispatcher.notify(refOf(shoot), 'deleted');
    },
  });
  allShoots = () => shoots.all();
  await shoots.synced;
}
