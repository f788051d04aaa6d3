import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect } from 'vitest';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { parseYaml } from '../../src/lib/kube/yaml.js';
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

/** A kubeconfig for Pawl's account, with the roles that `pawl rights` prints for this cluster. */
export async function accountIn(world: World, cluster: World['controlPlane'], rightsArgs: string[]) {
  const kubectl = (...args: string[]) => world.kubectl(cluster, args);
  await cluster.client.apply(idOf(kinds.Namespace, 'kcp-system'), { manager: 'test' });
  await cluster.client.apply(idOf(kinds.Namespace, 'istio-system'), { manager: 'test' });
  expect(await kubectl('apply', '-f', lifecycleManagerRights)).toMatchObject({ code: 0 });
  await pipeRights(world, rightsArgs, { cluster });
  const token = (await kubectl('-n', 'kcp-system', 'create', 'token', 'pawl')).stdout.trim();
  const [kubeconfig] = parseYaml(cluster.kubeconfig);
  kubeconfig.users[0].user = { token };
  const path = join(world.dir, `${cluster.name}-account.kubeconfig`);
  await writeFile(path, JSON.stringify(kubeconfig));
  return path;
}
