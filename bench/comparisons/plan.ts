// How long the built CLI takes to plan a quarter of a fleet of simulated runtimes.
import { execFile } from 'node:child_process';
import type { FleetPreview, Outcome } from '../../src/cli/plan/fleet/types.js';
import { controlPlaneNamespace, kymaKinds } from '../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { envOf, isolatedEnv, pawlBin } from '../../src/sandbox/pawl-process.js';
import { quarterLabel } from '../fleet.js';
import { check, figure, type Result } from '../report.js';
import type { Stage } from '../stage.js';
import { peakMiBOf, secondsFor } from '../usage.js';

/** Five minutes for 2,500 clusters. */
const targetMs = 120;
const pullSecret = idOf(kinds.Secret, 'bench-plan-pull-secret', controlPlaneNamespace);

const sizeOf = async ({ controlPlane }: Stage) =>
  (await controlPlane.client.list(kymaKinds.Kyma, { labels: { [quarterLabel]: '0' }, metadataOnly: true }))
    .length;

/** Throws unless every cluster has that outcome, because a plan that fails is quick too. */
async function timeOne(stage: Stage, outcome: Outcome, flags: string[]) {
  const args = [pawlBin, 'plan', '--all', '-l', `${quarterLabel}=0`, '-o', 'json', '--', ...flags];
  const options = { env: { ...isolatedEnv(), ...envOf(stage) }, maxBuffer: Infinity };
  const output = { stdout: '', stderr: '' };
  let peakMiB = 0;
  const seconds = await secondsFor(async () => {
    const child = execFile(process.execPath, args, options, (_error, stdout, stderr) =>
      Object.assign(output, { stdout, stderr }),
    );
    // A process that has just ended has no figure.
    const sampling = setInterval(() => (peakMiB = peakMiBOf(child.pid) || peakMiB), 100);
    child.once('exit', () => clearInterval(sampling));
    await new Promise((resolve) => child.once('close', resolve));
  });
  const found = output.stdout ? (JSON.parse(output.stdout) as FleetPreview) : undefined;
  const count = found?.clusters[outcome].length ?? 0;
  const size = await sizeOf(stage);
  if (count !== size) {
    const cause = found?.failures[0]?.message ?? output.stderr;
    throw new Error(`only ${count} of ${size} clusters had the outcome "${outcome}": ${cause}`);
  }
  return { seconds, peakMiB };
}

/**
 * For a stage whose simulated runtimes have all converged. The second plan adds a pull Secret, so that it
 * dry-runs every object of every module, as before a move. Those dry runs add to each runtime's `writeCount`.
 */
export async function timePlan(stage: Stage, runFlags: string[]): Promise<Result> {
  const { client } = stage.controlPlane;
  const size = await sizeOf(stage);
  const converged = await timeOne(stage, 'nothing', runFlags);
  await client.apply(pullSecret, { manager: 'bench' });
  const flags = [...runFlags, `--skr-image-pull-secret=${pullSecret.metadata.name}`];
  const changing = await timeOne(stage, 'changes', flags).finally(() => client.delete(pullSecret));

  const plans = Object.entries({ 'nothing to do': converged, 'every module dry-run': changing });
  return {
    title: `pawl plan --all on ${size} simulated runtimes`,
    figures: plans.map(([name, { seconds }]) => figure(`${size}: plan, ${name}`, 's', [seconds])),
    checks: plans.flatMap(([name, { seconds, peakMiB }]) => [
      check(`${size}: plan, ${name}, ms a cluster`, (1000 * seconds) / size, targetMs),
      check(`${size}: plan, ${name}, MiB`, peakMiB),
    ]),
  };
}
