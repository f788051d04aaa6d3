import { group } from '../rules/names.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../../lib/kube/types.js';
import { messageOf } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';

interface Crd extends KubeObject {
  status?: { storedVersions?: string[] };
}

/** Malformed pairs are skipped, and the last pair for a kind counts. */
export const versionsToDrop = (pairs: string[]): Map<string, string> =>
  new Map(
    pairs
      .map((pair) => pair.split(':'))
      .filter((parts): parts is [string, string] => parts.length === 2 && !parts.includes('')),
  );

async function drop(client: KubeClient, kind: string, version: string): Promise<boolean> {
  const served = await client.discoverAnyVersion(group, kind);
  const crd =
    served && (await client.get<Crd>(idOf(kinds.CustomResourceDefinition, `${served.plural}.${group}`)));
  if (!crd?.status?.storedVersions?.includes(version)) return false;
  const storedVersions = crd.status.storedVersions.filter((stored) => stored !== version);
  // An update, because that is the verb that Lifecycle Manager's role grants.
  await client.replace(
    { ...crd, status: { ...crd.status, storedVersions } },
    { manager: 'pawl', subresource: 'status' },
  );
  return true;
}

/** Migrates no objects. Failures are only logged. */
export async function dropStoredVersions(client: KubeClient, pairs: string[], log: Logger): Promise<void> {
  for (const [kind, version] of versionsToDrop(pairs)) {
    try {
      if (await drop(client, kind, version)) log.info({ kind, version }, 'dropped a stored version');
    } catch (error) {
      log.error({ kind, version, error: messageOf(error) }, 'could not drop a stored version');
    }
  }
}
