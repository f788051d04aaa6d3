// Sums up dry runs as they come. It keeps one example of each finding, and only the names of the clusters.
import type { Change, DryRun, ObjectChange } from '../../../operations/rollout/rules/preview/types.js';
import { isWorkload } from '../../../lib/kube/health/types.js';
import { patternOf } from '../../fleet/causes.js';
import { describeObject } from '../render.js';
import {
  type Deletion,
  type Failure,
  type FleetPreview,
  type ModuleMove,
  type Note,
  type Outcome,
  outcomes,
  type Shared,
} from './types.js';

const byName = (a: string, b: string): number => (a < b ? -1 : Number(a > b));

/** Groups findings by key. The result does not depend on the order in which the clusters answered. */
class Tally<T> {
  private readonly groups = new Map<string, { first: string; example: T; clusters: Set<string> }>();

  add(cluster: string, key: unknown[], example: T): void {
    const text = JSON.stringify(key);
    const group = this.groups.get(text) ?? { first: cluster, example, clusters: new Set<string>() };
    if (cluster < group.first) Object.assign(group, { first: cluster, example });
    group.clusters.add(cluster);
    this.groups.set(text, group);
  }

  /** The commonest first. */
  all(): Shared<T>[] {
    return [...this.groups]
      .sort(([keyA, a], [keyB, b]) => b.clusters.size - a.clusters.size || byName(keyA, keyB))
      .map(([, { example, clusters }]) => ({ ...example, clusters: [...clusters].sort(byName) }));
  }
}

const isDeletion = ({ change }: ObjectChange): boolean => ['pruned', 'kept', 'replaced'].includes(change);

/** The authorizer refuses a dry run before it looks at the object, so this says nothing of the change. */
const lacksRights = ({ note = '' }: ObjectChange): boolean =>
  /is forbidden: User .* cannot \w+ resource/.test(note);

/** With no object to change, these only rewrite the Manifest and Pawl's annotations. */
const staysInPlace = ({ action, objects }: Change): boolean =>
  objects.length === 0 && ['none', 'repair', 'update'].includes(action);

const moveKey = ({ name, action, from, to, note = '' }: ModuleMove): string =>
  JSON.stringify([name, action, from, to, patternOf(note)]);

/** Why a module's plan is incomplete, or would not be taken. */
function failuresIn({
  name,
  note = '',
  problem,
  error,
  errorClass = 'Internal',
  objects,
}: Change): Failure[] {
  if (error) return [{ errorClass, name, message: error }];
  if (problem === 'WindowUnknown') return [{ errorClass: problem, name, message: note }];
  const failure = (errorClass: string, object: ObjectChange): Failure => ({
    ...{ errorClass, name },
    message: `${describeObject(object)}: ${object.note}`,
  });
  const refused = objects.filter(({ change }) => change === 'refused');
  if (refused.length > 0)
    return refused.map((each) => failure(lacksRights(each) ? 'Forbidden' : 'Refused', each));
  // These matter if they may hide a restart, or whether anything changes at all.
  const unchecked = objects.filter(({ change }) => change === 'unchecked');
  const blind = unchecked.length === objects.length ? unchecked : unchecked.filter(isWorkload);
  return blind.map((each) => failure('Unchecked', each));
}

export class FleetSummary {
  private readonly outcomes = new Map<string, Outcome>();
  private readonly restarts = new Set<string>();
  private readonly moves = new Tally<ModuleMove>();
  private readonly objects = new Map<string, Tally<ObjectChange>>();
  private readonly deletions = new Tally<Deletion>();
  private readonly failures = new Tally<Failure>();
  private readonly skipped = new Tally<Note>();
  private readonly notes = new Tally<Note>();

  add({ cluster, note, skipped, bookkeeping, error, errorClass = 'Internal', changes }: DryRun): void {
    if (note) (skipped ? this.skipped : this.notes).add(cluster, [note], { note });
    const found = [
      ...(error
        ? [this.addFailure(cluster, { errorClass, message: error.replace(`${errorClass}: `, '') })]
        : []),
      ...changes.flatMap((change) => this.addChange(cluster, change)),
      bookkeeping && 'bookkeeping',
    ];
    this.outcomes.set(cluster, outcomes.find((each) => found.includes(each)) ?? 'nothing');
  }

  result(): Omit<FleetPreview, 'notices'> {
    const having = (outcome: Outcome): string[] =>
      [...this.outcomes].flatMap(([cluster, its]) => (its === outcome ? cluster : [])).sort(byName);
    const restartsFirst = <T>(items: T[], restarts: (item: T) => boolean): T[] =>
      items.sort((a, b) => Number(restarts(b)) - Number(restarts(a)));
    const isRestart = ({ effect }: ObjectChange): boolean => effect === 'restart';
    const changes = this.moves.all().map((move) => ({
      ...move,
      objects: restartsFirst(this.objects.get(moveKey(move))?.all() ?? [], isRestart),
    }));
    return {
      clusters: Object.fromEntries(outcomes.map((each) => [each, having(each)])) as FleetPreview['clusters'],
      restarts: [...this.restarts].sort(byName),
      changes: restartsFirst(changes, ({ objects }) => objects.some(isRestart)),
      deletions: this.deletions.all(),
      failures: this.failures.all(),
      skipped: this.skipped.all(),
      notes: this.notes.all(),
    };
  }

  private addFailure(cluster: string, failure: Failure): Outcome {
    const { errorClass, name, message } = failure;
    // Without the rights every object fails, each in other words.
    const cause = errorClass === 'Forbidden' ? '' : patternOf(message, cluster.split('/').at(-1));
    this.failures.add(cluster, [errorClass, name, cause], failure);
    return errorClass === 'Refused' ? 'refused' : 'unknown';
  }

  private addChange(cluster: string, given: Change): Outcome[] {
    const failed = failuresIn(given).map((failure) => this.addFailure(cluster, failure));
    const isKnown = ({ change }: ObjectChange): boolean =>
      change !== 'refused' && !(failed.length > 0 && change === 'unchecked');
    const change = { ...given, objects: given.objects.filter(isKnown) };
    const { name, action, from, to, note, waits, objects } = change;
    if (staysInPlace(change) && !waits) {
      if (note && failed.length === 0) this.notes.add(cluster, [name, patternOf(note)], { name, note });
      return failed;
    }
    if (action === 'sync' && objects.length === 0) return failed;

    const move: ModuleMove = staysInPlace(change)
      ? { name, action: 'none', from, note }
      : { name, action, from, to, note };
    const key = moveKey(move);
    this.moves.add(cluster, [key], move);
    const alike = this.objects.get(key) ?? new Tally<ObjectChange>();
    this.objects.set(key, alike);
    for (const object of objects) {
      const restarts = object.effect === 'restart';
      if (restarts) this.restarts.add(cluster);
      if (isDeletion(object)) this.deletions.add(cluster, [name, object], { owner: name, ...object });
      if (restarts || !isDeletion(object))
        alike.add(
          cluster,
          [object.change, object.effect, object.kind, restarts && describeObject(object)],
          object,
        );
    }
    return [...failed, 'changes'];
  }
}
