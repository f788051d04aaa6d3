import { clusters } from '../../../operations/rollout/rules/round.js';
import { PawlError } from '../../../lib/errors.js';
import type { Flags } from '../../../process/flags/index.js';
import { type ClusterOptions, openControlPlane } from '../../control-plane.js';
import type { Filter } from '../../fleet/filters.js';
import { printableJson } from '../../terminal.js';
import { previewFleet } from './preview.js';
import { ProgressBar } from './progress.js';
import { renderFleet } from './render.js';

/** 1 is a failure, and 2 is for malformed arguments. */
const changesExitCode = 3;

export async function planAll(
  options: ClusterOptions & Filter & { output?: 'json' },
  flags: Flags,
): Promise<void> {
  const controlPlane = openControlPlane(options);
  const bar = new ProgressBar(process.stderr);
  bar.say('Reading the control plane');
  const question = { filter: options, flags, progress: bar.show.bind(bar) };
  const found = await previewFleet(controlPlane, question).finally(() => bar.clear());
  console.log(options.output ? printableJson(found) : renderFleet(found));

  const { unknown, refused, changes } = found.clusters;
  if (unknown.length > 0)
    throw new PawlError('Failed', `the plan is incomplete for ${clusters(unknown.length)}`);
  if (refused.length > 0) throw new PawlError('Refused', `${clusters(refused.length)} would refuse a change`);
  if (changes.length > 0) process.exitCode = changesExitCode;
}
