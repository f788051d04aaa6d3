import type { Gate } from '../../domain/rollout/gate.js';
import { freezeId, type Rollout, rolloutKinds } from '../../domain/rollout/types.js';
import { ignoreAbsent, isForbidden } from '../../kube/errors.js';
import type { Kind, KubeClient } from '../../kube/types.js';
import { withContext } from '../../support/errors.js';
import type { VersionedCache } from '../versioned-cache.js';

export interface GateSources {
  client: KubeClient;
  cache: VersionedCache;
  namespace?: string;
}

async function readRules({ client, cache, namespace }: GateSources): Promise<Omit<Gate, 'frozen'>> {
  /** Undefined if it is served and forbidden. The server refuses a list before it looks for the kind. */
  const unlessForbidden = <T>(kind: Kind, list: Promise<T[]>): Promise<T[] | undefined> =>
    list.catch(async (error: unknown) => {
      if (!isForbidden(error)) return ignoreAbsent(error) ?? [];
      return (await client.discover(kind)) ? undefined : [];
    });

  const { RolloutPolicy: policyKind, Rollout: recordKind } = rolloutKinds;
  const policies = await unlessForbidden(policyKind, client.list(policyKind, { namespace }));
  if (!policies) return { policies: [], rollouts: [], forbidden: 'RolloutPolicies' };
  if (policies.length === 0) return { policies, rollouts: [] };
  const rollouts = await unlessForbidden(recordKind, cache.list<Rollout>(recordKind, { namespace }));
  return rollouts ? { policies, rollouts } : { policies, rollouts: [], forbidden: 'Rollouts' };
}

/** Always from the server. A read that fails is an error, and never "no policy". */
export async function readGate(sources: GateSources): Promise<Gate> {
  try {
    const [freeze, rules] = await Promise.all([
      sources.client.get(freezeId, { metadataOnly: true }),
      readRules(sources),
    ]);
    return { frozen: !!freeze, ...rules };
  } catch (error) {
    throw withContext('reading rollout policies and the freeze', error);
  }
}
