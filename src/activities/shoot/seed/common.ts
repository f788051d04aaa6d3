import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { SecretReference } from '../../../operations/shoot/rules/control-plane/description.js';
import { fieldManager } from '../../../operations/shoot/rules/names.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import type { SeedSettings } from './types.js';

export interface SeedContext {
  garden: KubeClient;
  seed: KubeClient;
  settings: SeedSettings;
  /** Ends transfers that pass no Kubernetes client. */
  signal?: () => AbortSignal | undefined;
}

export const asPawl = { manager: fieldManager };

/** Formats names as `a, b, c and 7 more`, because a status has no room for all of them. */
export const someOf = (names: string[]): string =>
  names.slice(0, 3).join(', ') + (names.length > 3 ? ` and ${names.length - 3} more` : '');

export async function readGardenSecret(
  garden: KubeClient,
  { name, namespace }: SecretReference,
): Promise<Secret> {
  const secret = await garden.get<Secret>(idOf(kinds.Secret, name, namespace));
  if (!secret) throw new PawlError('NotFound', `Secret ${namespace}/${name} does not exist in the garden`);
  return secret;
}
