import { Option } from 'commander';
import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { parseObjectId } from '../../operations/index.js';
import { canBeOrdered } from '../../operations/rollout/rules/record.js';
import { type Rollout, rolloutKinds, trackOfRef, type Verb } from '../../operations/rollout/rules/types.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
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
  const ref = parseObjectId(name ?? '');
  if (ref?.kind === 'rollout') return trackOfRef(ref);
  const [module, channel, ...rest] = name?.split('/') ?? [];
  if (rest.length > 0 || module === '' || channel === '')
    throw new PawlError('Rejected', `"${name}" names no rollout: write ${rolloutHelp}`);
  return { namespace, module, channel };
}

export const listRollouts = async (client: KubeClient, namespace: string): Promise<Rollout[]> =>
  (await client.list<Rollout>(rolloutKinds.Rollout, { namespace }).catch(ignoreAbsent)) ?? [];

export function selectedAmong(all: Rollout[], { namespace, module, channel }: Selection): Rollout[] {
  const found = all.filter(
    ({ spec }) => (module ?? spec.module) === spec.module && (channel ?? spec.channel) === spec.channel,
  );
  if (found.length > 0 || !module) return found;
  const name = [module, channel].filter(Boolean).join('/');
  throw new PawlError('NotFound', `${namespace} has no rollout of ${name}. "pawl rollout status" lists them`);
}

/**
 * Picks the module's only channel, or else the only unfinished rollout that the order fits. A succeeded one
 * is never guessed, or a repeated rollback would take back a second channel.
 */
export function chooseRollout(found: Rollout[], verb: Verb): Rollout {
  const unfinished = found.filter(
    ({ status }) => status && !['Succeeded', 'NoPolicy'].includes(status.state),
  );
  const fitting = unfinished.filter(({ status }) => status && canBeOrdered[verb](status));
  const [only] = [found, unfinished, fitting].find(({ length }) => length === 1) ?? [];
  if (only) return only;
  const choices = found.map((each) => `${nameOf(each)} (${each.status?.state ?? 'not begun'})`);
  throw new PawlError('Rejected', `name the channel too: ${choices.join(' or ')}`);
}

export const findRollout = async (client: KubeClient, selection: Selection, verb: Verb): Promise<Rollout> =>
  chooseRollout(selectedAmong(await listRollouts(client, selection.namespace), selection), verb);
