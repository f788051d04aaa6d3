import type { Gate } from '../../operations/rollout/rules/gate.js';
import { freezeId, type Rollout, rolloutKinds } from '../../operations/rollout/rules/types.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { withContext } from '../../lib/errors.js';
import type { VersionedCache } from '../../lib/kube/versioned-cache.js';

export interface GateSources {
  client: KubeClient;
  cache: VersionedCache;
  namespace?: string;
}

async function readRules({ client, cache, namespace }: GateSources): Promise<Omit<Gate, 'frozen'>> {
  const refusal = (error: unknown): 'forbidden' | undefined =>
    isForbidden(error) ? 'forbidden' : ignoreAbsent(error);
  const { RolloutPolicy: policyKind, Rollout: recordKind } = rolloutKinds;
  const [listed, rollouts] = await Promise.all([
    client.list(policyKind, { namespace }).catch(refusal),
    cache.list<Rollout>(recordKind, { namespace }).catch(refusal),
  ]);
  // The server refuses a list before it looks for the kind. A cached "served" could block a Kyma until the sweep.
  if (listed === 'forbidden' && (await client.discover(policyKind, { maxAgeMs: 0 })))
    return { policies: [], rollouts: [], forbidden: 'RolloutPolicies' };
  const policies = Array.isArray(listed) ? listed : [];
  if (Array.isArray(rollouts)) return { policies, rollouts, recorded: true };
  return { policies, rollouts: [], forbidden: policies.length > 0 && rollouts ? 'Rollouts' : undefined };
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
