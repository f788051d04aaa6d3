import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { SecretReference } from '../../../operations/shoot/rules/control-plane/description.js';
import { fieldManager } from '../../../operations/shoot/rules/names.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';

export interface SeedSettings {
  /** The port of each API server's Service, and so of its advertised addresses. Default 443. */
  apiServerPort: number;
  /** Replicas of a new API server. Default 2. */
  apiServerReplicas: number;
  /** Where the control plane's images come from. Default `registry.k8s.io`. */
  imageRepository: string;
  /** Kubeconfigs that Pawl hands out name the load balancer instead of the shoot's domains. Default false. */
  bypassDns: boolean;
  /** Lifetime of server and client certificates. Default 10 years. */
  certificateValidityMs: number;
  /** Replaces every extension kind's own `severeAfterMs`. */
  extensionSevereAfterMs?: number;
  /** Replaces the 5 minutes (1 hour for APIs) after which clean-up strips finalizers in a shoot. */
  finalizeAfterMs?: number;
}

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
