import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client, Connection } from '@temporalio/client';
import { expect } from 'vitest';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { isolatedEnv } from '../../../src/sandbox/pawl-process.js';
import { histories } from '../../support/histories.js';
import { run } from '../../support/index.js';

export const clientOf = (kubeconfig: string) => connect(accessFromText(kubeconfig));

/** `pawl sandbox` of one build, as its user runs it. */
export function launch(bin: string, dir: string, logFile: string, runFlags: string[]) {
  const child = startChild({
    command: process.execPath,
    args: [bin, 'sandbox', '--dir', dir, '--runtimes', '2', '--free-ports', '--', ...runFlags],
    env: isolatedEnv(),
    logFile,
  });

  async function open() {
    const addressFile = join(dir, 'sandbox.json');
    await child.waitUntil(async () => existsSync(addressFile));
    const addresses = JSON.parse(readFileSync(addressFile, 'utf8'));
    const connection = await Connection.connect({ address: addresses.temporalAddress });
    const temporal = new Client({ connection });
    const [controlPlane, ...runtimes] = [addresses.controlPlane, ...Object.values(addresses.runtimes)].map(
      (path) => clientOf(readFileSync(path, 'utf8')),
    );
    const tool = async (name, args) => {
      const result = await run(join(dir, 'tools', name), args, { env: { HOME: dir } });
      expect(result, `${name} ${args.join(' ')}: ${result.stderr}`).toMatchObject({ code: 0 });
      return result.stdout;
    };

    return {
      ...{ controlPlane, runtimes, temporal },
      pawl: (...args) => tool('pawl', args),
      kubectl: (...args) => tool('kubectl', args),
      describe: (workflowId) => temporal.workflow.getHandle(workflowId).describe(),
      histories: (workflowId?) => histories(temporal, workflowId),
      /** The process that the sandbox last started as Pawl. */
      pawlPid: () => Number([...child.logs().matchAll(/as process (\d+)/g)].at(-1)?.[1]),

      /** What would differ if a pod of these kinds had been restarted, in every cluster. */
      async identities(...listed) {
        const found = {};
        for (const [index, client] of [controlPlane, ...runtimes].entries())
          for (const kind of listed)
            for (const { metadata, spec } of await client.list(kind))
              found[`${index} ${kind.kind} ${metadata.namespace}/${metadata.name}`] = {
                uid: metadata.uid,
                template: spec.template,
              };
        return found;
      },

      async stop() {
        await connection.close();
        expect(await child.stop('SIGINT', 60_000)).toEqual({ code: 0, signal: null });
      },
    };
  }

  return { child, open };
}
