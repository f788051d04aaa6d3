import { Option } from 'commander';
import { controlPlaneNamespace } from '../../domain/kyma/names.js';
import { parseWorkflowId } from '../../domain/operation.js';
import { type Rollout, rolloutKinds, trackOfRef } from '../../domain/rollout/types.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { KubeClient } from '../../kube/types.js';
import { PawlError } from '../../support/errors.js';
import type { ClusterOptions } from '../control-plane.js';

export interface RolloutOptions extends ClusterOptions {
  namespace: string;
}

export const rolloutHelp = '<module>, <module>/<channel>, or the name that "pawl status" lists';

export const namespaceOption = (): Option =>
  new Option('-n, --namespace <name>', "the catalog's namespace").default(controlPlaneNamespace);

export const nameOf = ({ spec }: Rollout): string => `${spec.module}/${spec.channel}`;

export interface Selection {
  namespace: string;
  module?: string;
  channel?: string;
}

export function selectionOf(name: string | undefined, { namespace }: RolloutOptions): Selection {
  const ref = parseWorkflowId(name ?? '');
  if (ref?.kind === 'rollout') return trackOfRef(ref);
  const [module, channel, ...rest] = name?.split('/') ?? [];
  if (rest.length > 0 || module === '' || channel === '')
    throw new PawlError('Rejected', `"${name}" names no rollout: write ${rolloutHelp}`);
  return { namespace, module, channel };
}

export async function findRollouts(client: KubeClient, selection: Selection): Promise<Rollout[]> {
  const { namespace, module, channel } = selection;
  const all = await client.list<Rollout>(rolloutKinds.Rollout, { namespace }).catch(ignoreAbsent);
  const found = (all ?? []).filter(
    ({ spec }) => (module ?? spec.module) === spec.module && (channel ?? spec.channel) === spec.channel,
  );
  if (found.length > 0 || !module) return found;
  const name = [module, channel].filter(Boolean).join('/');
  throw new PawlError('NotFound', `${namespace} has no rollout of ${name}. "pawl rollout status" lists them`);
}

/** A module alone will do if only one of its channels has anything going on. */
export async function findRollout(client: KubeClient, selection: Selection): Promise<Rollout> {
  const found = await findRollouts(client, selection);
  const lively = found.filter(({ status }) => status?.state !== 'Succeeded');
  const [only, other] = found.length === 1 ? found : lively;
  if (only && !other) return only;
  throw new PawlError('Rejected', `name the channel too: ${found.map(nameOf).join(' or ')}`);
}
