import { describeGovernance } from '../../operations/rollout/rules/preview/governance.js';
import type {
  Affected,
  Change,
  DryRun,
  Forecast,
  Move,
  ObjectChange,
  Preview,
} from '../../operations/rollout/rules/preview/types.js';
import { clusters } from '../../operations/rollout/rules/round.js';
import { groupsOf } from '../../lib/groups.js';
import { describe } from '../../lib/naming.js';
import { aFewOf, formatTable, printable } from '../terminal.js';

export const signs = {
  created: '+',
  changed: '~',
  replaced: '*',
  pruned: '-',
  kept: '=',
  refused: '!',
  unchecked: '?',
};

export function describeMove({ action, from, to }: Move): string {
  if (action === 'none') return from ? `stays at ${from}` : 'not installed';
  return [action, [...new Set([from, to].filter(Boolean))].join(' to ')].join(' ').trim();
}

const someNames = (items: { cluster: string }[]): string =>
  aFewOf(items.map(({ cluster }) => cluster.split('/').at(-1)!));

const trackName = ({ module, channel }: Affected | Forecast): string => `${module}/${channel}`;

function renderMoves(affected: Affected[]): string {
  const rows = groupsOf(affected, (each) => [each.wave, describeMove(each), each.obstacle?.reason]).map(
    (group) => {
      const [{ wave = '-', obstacle }] = group;
      const why = [obstacle?.reason, obstacle?.message].filter(Boolean).join(': ');
      return [`  ${wave}`, describeMove(group[0]), String(group.length), someNames(group), why];
    },
  );
  const heading = [
    '  WAVE',
    'CHANGE',
    'CLUSTERS',
    'WHICH',
    affected.some((each) => each.obstacle) ? 'NOTE' : '',
  ];
  return formatTable([heading, ...rows]);
}

const renderTrack = (affected: [Affected, ...Affected[]]): string =>
  `${printable(`${trackName(affected[0])}: ${clusters(affected.length)}`)}\n${renderMoves(affected)}`;

function coverageLine(alike: [Forecast, ...Forecast[]]): string {
  const [before, after] = [alike[0].before, alike[0].after].map(describeGovernance);
  const change = before === after ? `stays under ${after}` : `from ${before} to ${after}`;
  return printable(`${alike.map(trackName).join(', ')}: ${change}`);
}

function renderForecast(forecast: Forecast): string {
  const { target, state, behind, admitted, obstacle } = forecast;
  const about = `${trackName(forecast)} ${target} (${state}, ${clusters(behind)} behind)`;
  if (admitted.length > 0)
    return `${printable(`${about}: ${admitted.length} would be let through at once`)}\n${renderMoves(admitted)}`;
  return printable(`${about}: none would be let through (${obstacle?.reason}: ${obstacle?.message})`);
}

function renderPolicies(rollouts: Forecast[]): string[] {
  if (rollouts.length === 0) return ['No module would be governed by these policies.'];
  const live = rollouts.filter(({ admitted, obstacle }) => admitted.length > 0 || obstacle);
  const alike = groupsOf(rollouts, ({ before, after }) => [before, after].map(describeGovernance));
  return [
    alike.map(coverageLine).join('\n'),
    ...(live.length > 0
      ? live.map(renderForecast)
      : ['None of these has a cluster behind, so nothing would be released.']),
  ];
}

export const withNote = (text: string, note?: string): string => (note ? `${text} (${note})` : text);

export const describeObject = ({ kind, namespace, name }: ObjectChange): string =>
  describe({ kind, metadata: { namespace, name } });

const objectLines = (object: ObjectChange): string[] => [
  withNote(`    ${signs[object.change]} ${object.change} ${describeObject(object)}`, object.note),
  ...(object.diff?.split('\n').map((line) => `        ${line}`) ?? []),
];

const changeLines = (change: Change): string[] => [
  withNote(`  ${change.name}: ${describeMove(change)}`, change.note),
  ...(change.error ? [`    ! ${change.error}`] : []),
  ...change.objects.flatMap(objectLines),
];

function renderRuns([first, ...alike]: [DryRun, ...DryRun[]]): string {
  const { cluster, note, error, changes } = first;
  return [
    withNote(`Dry run on ${cluster}${alike.length > 0 ? `, and alike on ${someNames(alike)}` : ''}`, note),
    ...(error ? [`  ! ${error}`] : changes.length > 0 ? changes.flatMap(changeLines) : ['  nothing to do']),
  ]
    .map(printable)
    .join('\n');
}

export const renderPreview = ({ notices, blocked = [], rollouts, affected, dryRuns }: Preview): string =>
  [
    [...blocked, ...notices].map(printable).join('\n'),
    ...(rollouts ? renderPolicies(rollouts) : []),
    affected?.length === 0 && 'No cluster would change.',
    ...groupsOf(affected ?? [], ({ module, channel }) => [module, channel]).map(renderTrack),
    ...groupsOf(dryRuns, (run) => ({ ...run, cluster: undefined })).map(renderRuns),
  ]
    .filter(Boolean)
    .join('\n\n');
