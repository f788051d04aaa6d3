import type { Command } from 'commander';
import { installCrds } from '../process/install.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';

export function define(command: Command): void {
  command.addOption(kubeconfigOption()).action(async (options: ClusterOptions) => {
    for (const { object, outcome } of await installCrds(openControlPlane(options))) {
      console.log(`${object}: ${outcome}`);
    }
  });
}
