import { controlPlaneNamespace } from '../../../operations/kyma/rules/names.js';
import type { ObjectChange } from '../../../operations/rollout/rules/preview/types.js';
import { clusters as counted } from '../../../operations/rollout/rules/round.js';
import { groupsOf } from '../../../lib/groups.js';
import { aFewOf, formatTable, printable } from '../../terminal.js';
import { describeMove, describeObject, signs, withNote } from '../render.js';
import {
  type Deletion,
  type Failure,
  type FleetPreview,
  type Note,
  type Outcome,
  outcomes,
  type Shared,
} from './types.js';

const diffLinesShown = 20;

const outcomeNames: Record<Outcome, string> = {
  unknown: 'could not tell',
  refused: 'the runtime would refuse a change',
  changes: 'changes',
  bookkeeping: "only Pawl's annotations and finalizers",
  nothing: 'nothing to do',
};
const effectNames = { restart: ', RESTARTS PODS', metadata: ', metadata only' };

const shortName = (cluster: string): string => cluster.replace(`kyma/${controlPlaneNamespace}/`, '');
const someOf = (clusters: string[]): string => aFewOf(clusters.map(shortName));
const allOf = (clusters: string[]): string =>
  `${counted(clusters.length)}: ${clusters.map(shortName).join(', ')}`;

function objectLines(object: Shared<ObjectChange>): string[] {
  const { change, effect, kind, clusters, note } = object;
  const diff = object.diff?.split('\n') ?? [];
  const more = diff.length - diffLinesShown;
  const what = `${signs[change]} ${change} ${kind}${effect ? effectNames[effect] : ''}`;
  return [
    withNote(
      `    ${what}: ${counted(clusters.length)}, such as ${describeObject(object)} on ${clusters[0]}`,
      note,
    ),
    ...[...diff.slice(0, diffLinesShown), ...(more > 0 ? [`(${more} more)`] : [])].map(
      (line) => `        ${line}`,
    ),
  ];
}

const changeLines = (change: FleetPreview['changes'][number]): string[] => [
  withNote(
    `  ${change.name}: ${describeMove(change)} on ${counted(change.clusters.length)}: ${someOf(change.clusters)}`,
    change.note,
  ),
  ...change.objects.flatMap(objectLines),
];

const deletionLines = (alike: [Shared<Deletion>, ...Shared<Deletion>[]]): string[] => [
  `  ${alike[0].owner}, on ${allOf(alike[0].clusters)}`,
  ...alike.map((each) =>
    withNote(`    ${signs[each.change]} ${each.change} ${describeObject(each)}`, each.note),
  ),
];

const failureLines = ({ errorClass, name, message, clusters }: Shared<Failure>): string[] => [
  `  ${errorClass}${name ? ` for ${name}` : ''}, on ${allOf(clusters)}`,
  `    such as: ${message}`,
];

const noteLine = ({ name, note, clusters }: Shared<Note>): string =>
  `  ${name ? `${name}, on ` : ''}${counted(clusters.length)}: ${someOf(clusters)} (${note})`;

const section = (title: string, lines: string[]): string =>
  lines.length > 0 ? [title, ...lines].map(printable).join('\n') : '';

function totals({ clusters, restarts }: FleetPreview): string {
  const row = (name: string, which: string[]): string[] => [name, String(which.length), someOf(which)];
  const rows = outcomes.map((outcome) => row(outcomeNames[outcome], clusters[outcome]));
  const restarting =
    restarts.length > 0
      ? `Pods would restart on ${counted(restarts.length)}: ${someOf(restarts)}`
      : 'No change was found that restarts pods.';
  return `${formatTable([['OUTCOME', 'CLUSTERS', 'WHICH'], ...rows])}\n\n${printable(restarting)}`;
}

/** The totals come last, to stay on screen. */
export const renderFleet = (found: FleetPreview): string =>
  [
    section('Changes', found.changes.flatMap(changeLines)),
    section(
      'Deletions',
      groupsOf(found.deletions, ({ owner, clusters }) => [owner, clusters]).flatMap(deletionLines),
    ),
    section('Failures', found.failures.flatMap(failureLines)),
    section(
      'Skipped',
      found.skipped.map(({ note, clusters }) => `  ${allOf(clusters)} (${note})`),
    ),
    section('Notes', found.notes.map(noteLine)),
    [totals(found), ...found.notices.map(printable)].join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
