// Admin credentials follow Secret `gardener-internal`, not the rotation phase. That Secret is written after
// the API server has rolled out, so its signer and bundle work at every moment of a rotation.
import type { KeyObject } from 'node:crypto';
import { idOf, kinds, secretText } from '../../../lib/kube/objects.js';
import { httpsUrlOf } from '../../../operations/shoot/rules/control-plane/addresses.js';
import {
  embeddedTrust,
  type Kubeconfig,
  type KubeconfigParts,
} from '../../../operations/shoot/rules/control-plane/kubeconfig.js';
import type { AccessLevel } from '../../../operations/shoot/rules/control-plane/kubeconfig-request.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { certify } from '../../../lib/pki/index.js';
import { PawlError } from '../../../lib/errors.js';
import type { SeedContext } from './common.js';
import { madeFromKeys } from './secrets-in-use.js';
import { pairIn } from './shoot-pki.js';
import type { AdvertisedAddress } from '../../../operations/shoot/rules/types.js';
import type { ShootNames } from './types.js';
import { readLoadBalancer } from './workloads.js';

export const internalAccessName = 'gardener-internal';

export interface InternalAccess {
  bundle: string;
  user: Record<string, string>;
  signerName: string;
}

export async function readInternalAccess(
  seed: KubeClient,
  { technicalId }: ShootNames,
): Promise<InternalAccess> {
  const secret = await seed.get<Secret>(idOf(kinds.Secret, internalAccessName, technicalId));
  const signerName = secret?.metadata.annotations?.[madeFromKeys.signer];
  if (!signerName) {
    throw new PawlError(
      'NotFound',
      `the shoot is not accessible yet: Secret ${technicalId}/${internalAccessName} is missing`,
    );
  }
  const { clusters, users } = parseOwnKubeconfig(secretText(secret, 'kubeconfig') ?? '');
  const bundle = Buffer.from(clusters[0]?.cluster['certificate-authority-data'] ?? '', 'base64').toString();
  return { bundle, user: users[0]?.user ?? {}, signerName };
}

function parseOwnKubeconfig(text: string): Kubeconfig {
  try {
    return JSON.parse(text) as Kubeconfig;
  } catch {
    // The parser's own message would quote the text, which holds a key.
    throw new PawlError(
      'InvalidKubeconfig',
      `Secret ${internalAccessName} was changed; a reconcile restores it`,
    );
  }
}

export interface AdminRequest {
  user: string;
  /** Default `admin`. It only names the user: the group gives the rights. */
  level?: AccessLevel;
  group: string;
  publicKey: KeyObject;
  validitySeconds: number;
  addresses: AdvertisedAddress[];
}

/** The parts of a kubeconfig except the private key, which Pawl never needs to see. */
export interface AdminGrant extends Omit<KubeconfigParts, 'user'> {
  certificate: string;
}

async function serversOf(
  { seed, settings }: SeedContext,
  shoot: ShootNames,
  addresses: AdvertisedAddress[],
): Promise<KubeconfigParts['servers']> {
  const apiAddresses = addresses.filter(({ name }) => name !== 'service-account-issuer');
  if (apiAddresses.length === 0) throw new PawlError('NotFound', 'the shoot advertises no address yet');
  const loadBalancer = settings.bypassDns ? await readLoadBalancer(seed, shoot) : undefined;
  if (settings.bypassDns && !loadBalancer) throw new PawlError('NotFound', 'the shoot has no load balancer');
  return apiAddresses.map(({ name, url }) => ({
    name: `${shoot.namespace}--${shoot.name}-${name}`,
    url: loadBalancer ? httpsUrlOf(loadBalancer, settings.apiServerPort) : url,
  }));
}

export async function grantAdmin(
  context: SeedContext,
  shoot: ShootNames,
  request: AdminRequest,
): Promise<AdminGrant> {
  const servers = await serversOf(context, shoot, request.addresses);
  const { bundle, signerName } = await readInternalAccess(context.seed, shoot);
  const signer = await context.seed.get<Secret>(idOf(kinds.Secret, signerName, shoot.technicalId));
  if (!signer) throw new PawlError('NotFound', `the client CA ${shoot.technicalId}/${signerName} is missing`);
  const certificate = await certify(pairIn(signer, 'ca'), request.publicKey, {
    commonName: `gardener.cloud:${request.level ?? 'admin'}:${request.user}`,
    organizations: [request.group],
    usages: ['client'],
    lifetimeMs: request.validitySeconds * 1000,
  });
  return { servers, trust: embeddedTrust(bundle), certificate };
}
