import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { pawl } from './cli.js';
import type { World } from './world.js';

/** Creates the account kcp-system/pawl, with Lifecycle Manager's rights. */
export const lifecycleManagerRights = fileURLToPath(
  new URL('lifecycle-manager-rights.yaml', import.meta.url),
);

/** The arguments of `pawl rights` for Kymas and rollouts alone. More flags of `pawl run` may follow. */
export const forKymas = ['--', '--enable-kcp-watcher=false', '--enable-webhook-wiring=false'];

/** Pipes what `pawl rights` prints for the account kcp-system/pawl to kubectl. */
export async function pipeRights(
  world: World,
  args: string[],
  { verb = 'apply', cluster = world.controlPlane } = {},
) {
  const printed = await pawl(['rights', '--service-account=kcp-system/pawl', ...args]);
  expect(printed).toMatchObject({ code: 0 });
  expect(await world.kubectl(cluster, [verb, '-f', '-'], { input: printed.stdout })).toMatchObject({
    code: 0,
  });
}
