// What `pawl status` shows, once or again and again: the list, its causes, or one object.
import { timestamp } from '../../lib/kube/objects.js';
import { renderModules } from '../modules/render.js';
import { printable, printableJsonLine } from '../terminal.js';
import { groupByCause } from './causes.js';
import type { StatusReport, One } from './read.js';
import { remarksOn, renderCauses, renderDetail, renderRows, tally } from './render.js';
import type { Row } from './types.js';

export interface View<T> {
  json(found: T): unknown;
  text(found: T, now: number): string;
  /** An optional summary of a long text. */
  summary?(found: T, now: number): string | undefined;
  /** For a pipe: the lines that describe what changed. Default: the whole text, if anything did. */
  news?(before: T | undefined, found: T, now: number, asJson: boolean): string[];
}

/** `Gone` has neither an object nor an open run any more. */
type Change = Row | (Pick<Row, 'object' | 'kind'> & { state: 'Gone' });

const causesInSummary = 5;

export const clock = (now: number): string => timestamp(new Date(now));

/** The key for detecting changes. It omits fields that vary without meaning, such as a port in the error. */
const summaryKeyOf = ({ error: _error, since: _since, ...row }: Row): string => JSON.stringify(row);

/** An object that no longer matches the filter is reported once more, to show its new state. */
export function changesBetween(before: StatusReport | undefined, after: StatusReport): Change[] {
  const shown = new Map(before?.rows.map((row) => [row.object, row]));
  const matching = new Set(after.rows.map(({ object }) => object));
  const latest = new Map(after.all.map((row) => [row.object, row]));
  const changed = after.rows.filter((row) => {
    const earlier = shown.get(row.object);
    return !earlier || summaryKeyOf(earlier) !== summaryKeyOf(row);
  });
  const left = [...shown.values()]
    .filter(({ object }) => !matching.has(object))
    // A missing object is reported as Gone only if everything could be read.
    .flatMap(
      ({ object, kind }): Change | [] =>
        latest.get(object) ?? (after.unreadable ? [] : { object, kind, state: 'Gone' }),
    );
  return [...changed, ...left];
}

function describeChange(change: Change, now: number): string {
  const facts =
    change.state === 'Gone'
      ? []
      : [change.step, [change.errorClass, change.error].filter(Boolean).join(': '), remarksOn(change, now)];
  return printable([clock(now), change.object, change.state, ...facts].filter(Boolean).join('  '));
}

export const listView = (whenEmpty: string): View<StatusReport> => ({
  json: ({ rows }) => rows,
  text: ({ rows }, now) => (rows.length > 0 ? renderRows(rows, now) : whenEmpty),
  summary({ rows }, now) {
    const causes = groupByCause(rows);
    if (causes.length === 0) return undefined;
    return `${tally(rows)}. Failures by cause:\n${renderCauses(causes, now, causesInSummary)}`;
  },
  news(before, fleet, now, asJson) {
    if (!before && !asJson) return [this.text(fleet, now)];
    return changesBetween(before, fleet).map((change) =>
      asJson ? printableJsonLine({ time: clock(now), ...change }) : describeChange(change, now),
    );
  },
});

export const causesView = (whenEmpty: string): View<StatusReport> => ({
  json: ({ rows }) => groupByCause(rows),
  text: ({ rows }, now) => renderCauses(groupByCause(rows), now) || whenEmpty,
});

export const detailView: View<One> = {
  json: ({ detail }) => detail,
  text: ({ detail }, now) =>
    renderDetail(detail, now) + (detail.modules?.length ? `\n\n${renderModules(detail.modules)}` : ''),
};
