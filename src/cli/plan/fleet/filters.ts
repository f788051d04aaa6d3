// Those of the filters of `pawl status` that the control plane alone can answer.
import type { Command } from 'commander';
import type { Kyma } from '../../../operations/kyma/rules/types.js';
import { UsageError } from '../../../process/flags/index.js';
import { hinted } from '../../completion/hints.js';
import { addFilters, type Filter, matches } from '../../fleet/filters.js';
import { locationOf } from '../../fleet/locations.js';
import { rowOf } from '../../fleet/rows.js';
import type { RowState } from '../../fleet/types.js';

const fromTemporal = {
  error: '--error',
  cause: '--cause',
  olderThan: '--older-than',
  newerThan: '--newer-than',
  servedBy: '--served-by',
};
const idleStates: RowState[] = ['Held', 'Pending', 'Skipped', 'Succeeded'];

/** The others are parsed too, so that they can be refused with a reason. */
export function addFleetFilters(command: Command): void {
  for (const option of addFilters(command).options) {
    if (option.attributeName() in fromTemporal) option.hideHelp();
    if (option.long === '--kind') hinted(option, { list: ['kyma'] }).description = 'kyma';
    if (option.long === '--state') hinted(option, { list: idleStates }).description = idleStates.join(', ');
  }
}

export function assertAnswerable(filter: Filter): void {
  const kind = filter.kind?.find((each) => each !== 'kyma');
  if (kind) throw new UsageError(`only Kymas can be planned, so --kind ${kind} selects nothing`);
  const [refused] = [
    ...Object.entries(fromTemporal).flatMap(([key, flag]) =>
      filter[key as keyof Filter] === undefined ? [] : flag,
    ),
    ...(filter.state ?? []).filter((state) => !idleStates.includes(state)).map((state) => `--state ${state}`),
  ];
  if (refused) throw new UsageError(`${refused} needs Temporal, which a plan does not ask`);
}

export function passes(filter: Filter, kyma: Kyma): boolean {
  const { name, namespace = '' } = kyma.metadata;
  const row = rowOf({ kind: 'kyma', namespace, name }, kyma, undefined);
  return (locationOf('kyma')?.includes?.(kyma) ?? true) && matches(filter, row, kyma, Date.now());
}
