import { describeHold, holdOf } from '../../engine/annotations.js';
import { describeGovernance } from '../../operations/rollout/rules/preview/governance.js';
import type { Governance } from '../../operations/rollout/rules/preview/types.js';
import { canBeOrdered } from '../../operations/rollout/rules/record.js';
import type {
  ClusterNote,
  Rollout,
  RolloutStatus,
  WaveStatus,
} from '../../operations/rollout/rules/types.js';
import { formatTable, printable } from '../terminal.js';
import { isFirstMandatory, withdrawal } from './orders.js';
import { nameOf } from './records.js';

const barWidth = 24;
const notesShown = 10;

/** Every kind of cluster that the wave has gets at least one cell, so a single failure shows. */
export function progressBar({ total, ready, failed, updating, deferred }: WaveStatus): string {
  const waiting = total - ready - failed - updating - deferred;
  const parts = Object.entries({ '█': ready, '✗': failed, '▒': updating, '~': deferred, '·': waiting })
    .filter(([, count]) => count > 0)
    .map(([mark, count]) => ({ mark, cells: Math.max(1, Math.round((barWidth * count) / total)) }));
  const [widest] = [...parts].sort((a, b) => b.cells - a.cells);
  if (widest) widest.cells += barWidth - parts.reduce((sum, { cells }) => sum + cells, 0);
  return `[${parts
    .map(({ mark, cells }) => mark.repeat(cells))
    .join('')
    .padEnd(barWidth)}]`;
}

const policyWaits = { Check: 'checks', Predecessor: 'another module', WorkingHours: 'working hours' };

export function waveNote(wave: WaveStatus, status: RolloutStatus): string {
  const { wave: current, waitsFor, state } = status;
  // A soak does not wait for the clusters that join it and are delayed.
  const wait = waitsFor && (waitsFor === 'Check' || !wave.soakingSince) ? policyWaits[waitsFor] : undefined;
  const awaiting = status.awaiting?.toLowerCase() ?? wait;
  const counts = (['updating', 'failed', 'deferred'] as const)
    .filter((kind) => wave[kind] > 0)
    .map((kind) => `${wave[kind]} ${kind}`);
  const live = state === 'Progressing' && wave.name === current;
  const phase = wave.passedAt
    ? 'passed'
    : live && ((awaiting && `awaiting ${awaiting}`) || (wave.soakingSince && 'soaking'));
  return [phase, ...counts].filter(Boolean).join(', ');
}

function waveRow(wave: WaveStatus, status: RolloutStatus): string[] {
  return [`  ${wave.name}`, progressBar(wave), `${wave.ready}/${wave.total}`, waveNote(wave, status)];
}

function checkLines({ waves }: RolloutStatus): string[] {
  const rows = waves.flatMap(({ name: wave, checks = [] }) =>
    checks.map(({ name, outcome, at, message }) => [`    ${wave}/${name}`, outcome, at, message]),
  );
  return rows.length > 0 ? ['  Checks:', formatTable(rows)] : [];
}

function noteLines(status: RolloutStatus, kind: 'failed' | 'deferred', heading: string): string[] {
  const notes: ClusterNote[] = status[kind];
  if (notes.length === 0) return [];
  const shown = notes.slice(0, notesShown);
  const total = status.waves.reduce((sum, wave) => sum + wave[kind], 0);
  const more = Math.max(total, notes.length) - shown.length;
  const rows = shown.map(({ cluster, reason, message = '' }) => [`    ${cluster}`, reason, message]);
  return [`  ${heading}:`, formatTable(rows), ...(more > 0 ? [`    and ${more} more`] : [])];
}

export function adviceFor(record: Rollout, status: RolloutStatus): string | undefined {
  const { state, previous, target, message } = status;
  const name = nameOf(record);
  const hold = holdOf(record);
  if (hold)
    return `It ${hold.explicit ? 'is' : 'was'} ${describeHold(hold)}. Release it: pawl retry rollout/${record.metadata.namespace}/${name}`;
  if (state === 'Paused') return `Carry on: pawl rollout resume ${name}`;
  if (state !== 'Halted' && state !== 'Aborted') return undefined;
  const back = canBeOrdered.rollback(status) && `go back to ${previous}: pawl rollout rollback ${name}`;
  const wayOut = back || (isFirstMandatory(record) && withdrawal);
  // Nothing is known to have failed, so there may be nothing to fix.
  if (message.startsWith('the record of this rollout was lost'))
    return `If ${target} is good: pawl rollout resume ${name}. If not, ${wayOut || 'release a fixed version'}`;
  return `Release a fixed version${wayOut ? `, or ${wayOut}` : ''}`;
}

export function renderRollout(record: Rollout, governance: Governance): string {
  const { status } = record;
  if (!status) return printable(`${nameOf(record)}  not begun`);
  const { state, target, lastGood, rejected, message, waves, lastOrder } = status;
  const versions = [
    `target ${target}`,
    lastGood && `last good ${lastGood}`,
    rejected.length > 0 && `rejected ${rejected.join(' ')}`,
  ];
  const order = lastOrder && `${lastOrder.verb} by ${lastOrder.by} at ${lastOrder.at}`;
  const advice = adviceFor(record, status);
  return [
    printable(
      `${nameOf(record)}  ${holdOf(record) ? 'Held' : state}  (${versions.filter(Boolean).join(', ')})`,
    ),
    printable(`  ${message}`),
    printable(`  Under ${describeGovernance(governance)}`),
    waves.some(({ total }) => total > 0) && formatTable(waves.map((wave) => waveRow(wave, status))),
    ...checkLines(status),
    ...noteLines(status, 'failed', 'Failed'),
    ...noteLines(status, 'deferred', 'Deferred'),
    order && printable(`  Last order: ${[order, lastOrder.reason].filter(Boolean).join(': ')}`),
    advice && printable(`  ${advice}`),
  ]
    .filter(Boolean)
    .join('\n');
}

/** Deferred clusters do not count, because one unreachable cluster is deferred in every module's record. */
export const isIdle = (record: Rollout): boolean =>
  record.status?.state === 'Succeeded' && record.status.failed.length === 0 && !holdOf(record);

/** Renders idle rollouts with one line each. */
export function renderIdle(records: Rollout[], governanceOf: (record: Rollout) => Governance): string {
  const rows = records.map((record) => {
    const { state = '', target = '', waves = [] } = record.status ?? {};
    const counts = (['updating', 'deferred'] as const).flatMap((kind) => {
      const count = waves.reduce((sum, wave) => sum + wave[kind], 0);
      return count > 0 ? `${count} ${kind}` : [];
    });
    const waitsFor = record.status?.waitsFor;
    const note = [...counts, ...(waitsFor ? [`awaiting ${policyWaits[waitsFor]}`] : [])].join(', ');
    return [nameOf(record), state, target, describeGovernance(governanceOf(record)), note];
  });
  const note = rows.some((row) => row.at(-1)) ? 'NOTE' : '';
  return formatTable([['ROLLOUT', 'STATE', 'VERSION', 'UNDER', note], ...rows]);
}
