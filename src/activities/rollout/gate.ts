import type { Catalog } from '../../domain/kyma/catalog.js';
import type { Gate } from '../../domain/rollout/gate.js';
import { offersIn } from '../../domain/rollout/offers.js';
import { freezeId, governedAnnotation, type Rollout, rolloutKinds } from '../../domain/rollout/types.js';
import { ignoreAbsent, isForbidden } from '../../kube/errors.js';
import type { KubeClient } from '../../kube/types.js';
import { withContext } from '../../support/errors.js';
import type { VersionedCache } from '../versioned-cache.js';

export interface GateSources {
  client: KubeClient;
  cache: VersionedCache;
  namespace?: string;
  catalog(): Promise<Catalog>;
}

async function readRules({ client, cache, namespace, catalog }: GateSources): Promise<Omit<Gate, 'frozen'>> {
  const policies = await client
    .list(rolloutKinds.RolloutPolicy, { namespace })
    .catch((error: unknown) => (isForbidden(error) ? undefined : (ignoreAbsent(error) ?? [])));
  if (!policies) {
    // Lifecycle Manager's rights end here, and are enough for every module that no policy has governed.
    const hidden = offersIn(await catalog()).filter(
      ({ source }) => source.metadata.annotations?.[governedAnnotation] !== undefined,
    );
    return { policies: [], rollouts: [], hidden };
  }
  if (policies.length === 0) return { policies, rollouts: [] };
  // Without its record a governed module keeps its version, and the Kyma's other work goes on.
  const rollouts = await cache
    .list<Rollout>(rolloutKinds.Rollout, { namespace })
    .catch((error: unknown) => (isForbidden(error) ? [] : (ignoreAbsent(error) ?? [])));
  return { policies, rollouts };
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
