import { holdOf } from '../../engine/annotations.js';
import { adviceFor } from '../../operations/rollout/rules/advice.js';
import { ordersOf, subjectOf } from '../../operations/rollout/rules/order-log.js';
import { describeGovernance } from '../../operations/rollout/rules/preview/governance.js';
import type { Governance } from '../../operations/rollout/rules/preview/types.js';
import type {
  ClusterNote,
  LoggedOrder,
  Outbox,
  Rollout,
  RolloutStatus,
  WaveStatus,
} from '../../operations/rollout/rules/types.js';
import { timestamp } from '../../lib/kube/objects.js';
import { counted, formatTable, printable } from '../terminal.js';
import { nameOf } from './records.js';

const barWidth = 24;
const notesShown = 10;
const ordersShown = 10;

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

export function describeOrder(order: LoggedOrder): string {
  const { at, by, reason, refused } = order;
  const line = `${timestamp(new Date(at))}  ${subjectOf(order)} by ${by}${reason ? `: ${reason}` : ''}`;
  return printable(refused ? `${line} (refused: ${refused})` : line);
}

function orderLines(status: RolloutStatus): string[] {
  const orders = ordersOf(status).slice(-ordersShown);
  return orders.length > 0 ? ['  Orders:', ...orders.map((order) => `    ${describeOrder(order)}`)] : [];
}

function outboxLine({ pending, error, dropped }: Outbox): string {
  const unsent = `${counted(pending.length, 'notification')} to send${dropped ? `, ${dropped} dropped` : ''}`;
  return printable(`  Webhook: ${unsent}${error ? `; trying again: ${error}` : ''}`);
}

export function renderRollout(record: Rollout, governance: Governance): string {
  const { status } = record;
  if (!status) return printable(`${nameOf(record)}  not begun`);
  const { state, target, lastGood, rejected, message, waves, outbox } = status;
  const versions = [
    `target ${target}`,
    lastGood && `last good ${lastGood}`,
    rejected.length > 0 && `rejected ${rejected.join(' ')}`,
  ];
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
    ...orderLines(status),
    outbox && outboxLine(outbox),
    advice && printable(`  ${advice}`),
  ]
    .filter(Boolean)
    .join('\n');
}

/** Deferred clusters do not count, because one unreachable cluster is deferred in every module's record. */
export const isIdle = (record: Rollout): boolean =>
  record.status?.state === 'Succeeded' &&
  record.status.failed.length === 0 &&
  !record.status.outbox?.error &&
  !holdOf(record);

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
