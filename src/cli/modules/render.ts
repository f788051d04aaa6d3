import { clip } from '../../lib/text.js';
import { moduleStates } from '../../operations/kyma/rules/running.js';
import { describeAuthor, orDash } from '../fleet/render.js';
import { aFewOf, formatTable } from '../terminal.js';
import type { ClusterModule, ModuleRow, VersionCount } from './query.js';

function noteOn({ state, version, wanted, replacing, pin }: ClusterModule): string {
  const notes = [
    replacing && `parts of ${replacing.join(' and ')} may remain`,
    wanted && `${wanted} is not applied yet`,
    state === 'Unmanaged' && version && 'its last known version',
    pin && clip(`pinned by ${describeAuthor(pin)}`, 120),
  ];
  return notes.filter(Boolean).join('; ');
}

/** A name can be a tenant's, and one long name would widen every row. */
const cellsOf = (row: ClusterModule): string[] => [
  ...orDash([clip(row.module, 63), row.channel, row.version, row.state]),
  noteOn(row),
];

const headingOver = (rows: ClusterModule[]): string[] => [
  'MODULE',
  'CHANNEL',
  'VERSION',
  'STATE',
  rows.some(noteOn) ? 'NOTE' : '',
];

export const renderModules = (rows: ClusterModule[]): string =>
  formatTable([headingOver(rows), ...rows.map(cellsOf)]);

export const renderModuleRows = (rows: ModuleRow[]): string =>
  formatTable([['KYMA', ...headingOver(rows)], ...rows.map((row) => [row.kyma, ...cellsOf(row)])]);

export const renderVersions = (counts: VersionCount[]): string =>
  formatTable([
    ['MODULE', 'VERSION', 'CLUSTERS', 'CHANNELS', 'STATES'],
    ...counts.map(({ module, version, clusters, channels, states }) =>
      orDash([
        clip(module, 63),
        version,
        String(clusters),
        aFewOf(channels, 4),
        moduleStates.flatMap((state) => (states[state] ? `${states[state]} ${state}` : [])).join(', '),
      ]),
    ),
  ]);
