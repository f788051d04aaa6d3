import { Argument, type Command, Option } from 'commander';
import type { ProposedVersion } from '../operations/rollout/rules/preview/proposal.js';
import type { Preview } from '../operations/rollout/rules/preview/types.js';
import { type Flags, parseFlags, UsageError } from '../process/flags/index.js';
import { parseObjectId } from '../operations/index.js';
import { isPackageKind, packageKindNames } from '../operations/packages/rules/names.js';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { PawlError } from '../lib/errors.js';
import { groupsOf } from '../lib/groups.js';
import { hinted } from './completion/hints.js';
import { kubeconfigOption, openControlPlane } from './control-plane.js';
import { type Filter, isFiltered } from './fleet/filters.js';
import { type ObjectName, readObjectName, resolveObjectName } from './object-name.js';
import { isPackage, readEntries } from './plan/files.js';
import { addFleetFilters, assertAnswerable } from './plan/fleet/filters.js';
import { jsonOption, sampleOption } from './plan/options.js';
import type { Question } from './plan/preview.js';
import { renderPreview } from './plan/render.js';
import { namespaceOption, type RolloutOptions } from './rollout/records.js';
import { printableJson } from './terminal.js';
import { withUsage } from './usage.js';

interface PlanOptions extends RolloutOptions, Filter {
  all?: boolean;
  filename?: string[];
  sample: number;
  output?: 'json';
}

const targetHelp = 'a Kyma, a package, or <module>[/<channel>]@<version>';

function parseVersion(text: string, namespace: string): ProposedVersion {
  const [, module, channel, version] = /^([^/@]+)(?:\/([^/@]+))?@([^/@]+)$/.exec(text) ?? [];
  if (!module || !version) throw new UsageError(`"${text}" is not ${targetHelp}`);
  return { namespace, module, channel, version };
}

/** Commander has taken the `--` out, so Pawl's flags begin at the first word with a dash. */
function parseWords(
  words: string[],
  options: PlanOptions,
): Pick<Question, 'versions' | 'flags'> & { clusters: ObjectName[]; packages: ObjectRef[] } {
  const { all, namespace, filename } = options;
  const dash = words.findIndex((word) => word.startsWith('-'));
  const targets = [...new Set(dash < 0 ? words : words.slice(0, dash))];
  const flags: Flags = parseFlags(dash < 0 ? [] : words.slice(dash));
  if (all && targets.length > 0)
    throw new UsageError(
      '--all takes no target. To dry-run a release on every cluster, give --sample all instead',
    );
  if (all) assertAnswerable(options);
  else if (isFiltered(options)) throw new UsageError('filters need --all');
  else if (targets.length === 0 && !filename)
    throw new UsageError(`say what to plan: ${targetHelp}, -f <file> or --all`);
  const isCluster = (word: string): boolean => !word.includes('@');
  const versions = targets.filter((word) => !isCluster(word)).map((word) => parseVersion(word, namespace));
  const namesPackage = (word: string): boolean => isPackageKind(parseObjectId(word)?.kind);
  const objects = targets.filter(isCluster);
  return {
    clusters: objects.filter((word) => !namesPackage(word)).map((word) => readObjectName(word, ['kyma'])),
    packages: objects.filter(namesPackage).map((word) => readObjectName(word) as ObjectRef),
    versions,
    flags,
  };
}

/** Returns why the command should fail. Unreachable clusters in a sample are fine if others answered. */
function faultIn({ affected, dryRuns, blocked }: Preview, sampled: boolean): string | undefined {
  if (blocked?.length) return 'these policies could not be followed';
  const changes = dryRuns.flatMap((run) => run.changes);
  if (changes.some(({ objects }) => objects.some(({ change }) => change === 'refused')))
    return 'a runtime would refuse some of these objects';
  const failed = dryRuns.filter(({ error }) => error).length;
  const blind = failed > 0 && (!(affected && sampled) || failed === dryRuns.length);
  return blind || changes.some(({ error }) => error) ? 'the plan is incomplete' : undefined;
}

async function plan(words: string[], options: PlanOptions, command: Command): Promise<void> {
  const { filename = [], namespace, sample, output } = options;
  const { packages, ...asked } = withUsage(command, () => parseWords(words, options));
  if (options.all) {
    const { planAll } = await import('./plan/fleet/command.js');
    return planAll(options, asked.flags);
  }
  const entries = (await Promise.all(filename.map((file) => readEntries(file, namespace)))).flat();
  if (packages.length > 0 || entries.some(isPackage)) {
    if (asked.clusters.length + asked.versions.length > 0 || !entries.every(isPackage))
      command.error('error: plan packages and modules separately');
    const { planPackages } = await import('./plan/packages.js');
    return planPackages(openControlPlane(options), {
      refs: packages,
      proposed: entries,
      flags: asked.flags,
      json: !!output,
    });
  }
  const { preview } = await import('./plan/preview.js');
  const client = openControlPlane(options);
  const refs = await Promise.all(
    asked.clusters.map((name) => resolveObjectName(name, () => client, ['kyma'])),
  );
  const clusters = groupsOf(refs, workflowIdOf).map(([ref]) => ref);
  const found = await preview(client, { ...asked, clusters, entries, sample });
  console.log(output ? printableJson(found) : renderPreview(found));
  const fault = faultIn(found, asked.clusters.length === 0);
  if (fault) throw new PawlError('Refused', fault);
}

export function define(command: Command): void {
  command
    .usage('[options] [targets...] [-- flags of pawl run]')
    .addArgument(hinted(new Argument('[targets...]', targetHelp), { objects: ['kyma', ...packageKindNames] }))
    .addOption(
      new Option('--all', 'sum up the next run of every Kyma that passes the filters').conflicts([
        'filename',
        'sample',
        'namespace',
      ]),
    )
    .option(
      '-f, --filename <file>',
      'ModuleTemplates, ModuleReleaseMetas and RolloutPolicies, or packages, to propose; may be repeated, and - is the standard input',
      (file, files: string[] = []) => [...files, file],
    )
    .addOption(sampleOption())
    .addOption(jsonOption())
    .addOption(namespaceOption())
    .addOption(kubeconfigOption())
    .action(plan);
  addFleetFilters(command);
}
