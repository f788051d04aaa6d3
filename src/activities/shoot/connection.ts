import { idOf, isDeleting, kinds } from '../../lib/kube/objects.js';
import { parseServerVersion } from '../../operations/shoot/rules/versions.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import type { ShootDependencies } from './dependencies.js';
import type { ShootDescription, ShootNames } from './seed/types.js';

type Deps = Pick<ShootDependencies, 'seed' | 'seedSide'>;

/** Whether the API server is scaled up, ready or not. A failed read throws instead of returning false. */
export async function isApiServerRunning(seed: KubeClient, { technicalId }: ShootNames): Promise<boolean> {
  const deployment = await seed.get<KubeObject & { spec: { replicas?: number } }>(
    idOf(kinds.Deployment, 'kube-apiserver', technicalId),
  );
  return !!deployment && !isDeleting(deployment) && (deployment.spec.replicas ?? 0) > 0;
}

export const readServerVersion = async (client: KubeClient): Promise<string> =>
  (await client.request<{ gitVersion?: string }>({ path: '/version' })).gitVersion ?? '';

/** Returns undefined for a hibernated shoot. One that is still going into hibernation has a client. */
export async function shootClient(
  { seed, seedSide }: Deps,
  shoot: ShootDescription,
): Promise<KubeClient | undefined> {
  if (shoot.hibernated && !(await isApiServerRunning(seed, shoot))) return undefined;
  return seedSide.access.connect(shoot);
}

/** Like `shootClient`, but only once the API server runs the desired version, patch level included. */
export async function desiredShootClient(
  deps: Deps,
  shoot: ShootDescription,
): Promise<KubeClient | undefined> {
  const client = await shootClient(deps, shoot);
  if (!client) return undefined;
  const version = await readServerVersion(client);
  if (parseServerVersion(version) === parseServerVersion(shoot.version)) return client;
  const message = `shoot client version "${version}" does not match desired version "${shoot.version}"`;
  throw new PawlError('VersionMismatch', message);
}
