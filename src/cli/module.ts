import { type Command, InvalidArgumentError, Option } from 'commander';
import type { z } from 'zod';
import { firstIssue } from '../lib/schema.js';
import { kubeconfigOption } from './control-plane.js';
import { channelName, componentName, moduleVersion, namespaceName, readConfig } from './module/config.js';
import { publish, type PublishOptions } from './module/publish.js';
import { namespaceOption } from './rollout/records.js';

interface Options extends PublishOptions {
  configFile?: string;
  name?: string;
  version?: string;
  defaultCr?: string;
}

const parsedBy =
  (schema: z.ZodType<string>) =>
  (text: string): string => {
    const { error } = schema.safeParse(text);
    if (error) throw new InvalidArgumentError(`It ${firstIssue(error)}.`);
    return text;
  };

async function run(path: string | undefined, options: Options, command: Command): Promise<void> {
  const missing = (what: string): never => command.error(`error: give ${what}`);
  if (!options.registry && (!options.dryRun || options.registrySecret)) missing('--registry');
  const config = options.configFile ? await readConfig(options.configFile) : {};
  const module = {
    ...config,
    manifest: path ?? config.manifest ?? missing('the manifest: a file, a folder, or - for standard input'),
    name: options.name ?? config.name ?? missing('--name, or a --config-file with a name'),
    version: options.version ?? config.version ?? missing('--version, or a --config-file with a version'),
    defaultCR: options.defaultCr ?? config.defaultCR,
  };
  if (module.manifest === '-' && module.defaultCR === '-') missing('only one input as -');
  const isDefault = command.getOptionValueSource('namespace') === 'default';
  await publish(module, { ...options, namespace: (isDefault && config.namespace) || options.namespace });
}

export function define(command: Command): void {
  const addChannel = (text: string, earlier: string[] = []): string[] => [
    ...earlier,
    ...text.split(',').map(parsedBy(channelName)),
  ];
  command
    .command('publish')
    .description('Check a manifest, push it as a module version, and print its catalog objects')
    .argument('[manifest]', 'a file, a folder of YAML, or - for the output of kustomize or Helm')
    .option('-c, --config-file <file>', "modulectl's module-config.yaml; the command line overrides it")
    .option(
      '--name <component>',
      'such as example.com/module/hello, whose last part names the module',
      parsedBy(componentName),
    )
    .option('--version <version>', 'such as 1.2.3 or 1.2.3-rc1', parsedBy(moduleVersion))
    .option('--default-cr <file>', 'the resource to create once on each cluster')
    .option(
      '--channel <names>',
      'also print the ModuleReleaseMeta, with these channels at this version',
      addChannel,
    )
    .addOption(
      new Option('--mandatory', 'the same, for a module that every cluster gets').conflicts('channel'),
    )
    .addOption(
      new Option('--registry <address>', 'host and path, where Pawl looks for modules').env('PAWL_REGISTRY'),
    )
    .option(
      '--registry-secret <name>',
      'log in with this Docker config Secret of kcp-system, not as Docker would',
    )
    .option('--dry-run', 'check and print, but push nothing')
    .addOption(namespaceOption().argParser(parsedBy(namespaceName)))
    .addOption(kubeconfigOption())
    .action(run);
}
