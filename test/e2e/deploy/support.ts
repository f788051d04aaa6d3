import { expect } from 'vitest';
import { findTool } from '../../../src/sandbox/host/binaries.js';
import { run } from '../../support/cli.js';

export const chart = 'deploy/chart';

/** The output of a command that must succeed. */
export async function succeeding(command) {
  const { code, stdout, stderr } = await command;
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

/** Runs helm with the values as a file, and with no cluster but one that the arguments name. */
export async function helmIn(dir: string) {
  const binary = await findTool('helm', { progress: console.log });
  const homes = { HELM_CACHE_HOME: dir, HELM_CONFIG_HOME: dir, HELM_DATA_HOME: dir, KUBECACHEDIR: dir };
  return (args: string[], values?: object) =>
    run(binary, values ? [...args, '--values=-'] : args, {
      input: JSON.stringify(values),
      env: { ...homes, KUBECONFIG: '/dev/null' },
    });
}
