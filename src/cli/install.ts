import type { Command } from 'commander';
import { installNamespace } from '../process/install-namespace.js';
import { installCrds } from '../process/install.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';

const print = ({ object, outcome }: { object: string; outcome: string }): void =>
  console.log(`${object}: ${outcome}`);

export function define(command: Command): void {
  command.addOption(kubeconfigOption()).action(async (options: ClusterOptions) => {
    const client = openControlPlane(options);
    (await installCrds(client)).forEach(print);
    print(await installNamespace(client));
  });
}
