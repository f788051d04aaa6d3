import { obeyed } from '../../operations/rollout/rules/orders.js';
import type { RollbackPreview } from '../../operations/rollout/rules/preview/types.js';
import type { Flags } from '../../process/flags/index.js';
import { openControlPlane } from '../control-plane.js';
import { planDependencies } from '../plan/dependencies.js';
import { previewRollback } from '../plan/rollback.js';
import { noticesOn, refusalOf } from './orders.js';
import { findRollout, type RolloutOptions, selectionOf } from './records.js';

export async function dryRunRollback(
  name: string,
  options: RolloutOptions & { sample: number },
  flags: Flags,
): Promise<RollbackPreview> {
  const client = openControlPlane(options);
  const [record, planDeps] = await Promise.all([
    findRollout(client, selectionOf(name, options), 'rollback'),
    planDependencies(client, flags),
  ]);
  let status;
  try {
    status = obeyed(record, { verb: 'rollback', by: 'a dry run', at: new Date().toISOString() });
  } catch (error) {
    throw refusalOf('rollback', record, error);
  }
  const found = await previewRollback(planDeps, record, status, options.sample);
  return { ...found, notices: [...found.notices, ...(await noticesOn(client, 'rollback', record))] };
}
