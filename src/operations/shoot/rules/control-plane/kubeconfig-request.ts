// A kubeconfig is asked for with a CertificateSigningRequest in the garden. Its API server writes
// the caller's identity into the spec and lets nobody change that, and the private key stays with the caller.
import type { Condition, KubeObject } from '../../../../lib/kube/types.js';

export const signingRequestKind = { apiVersion: 'certificates.k8s.io/v1', kind: 'CertificateSigningRequest' };

/** Pawl watches only the requests with these labels. */
export const requestLabels = { 'pawl.dev/admin-kubeconfig': 'true' };

/** On an answered request: the shoot's addresses and CA bundle. */
export const clustersKey = 'pawl.dev/clusters';

export type AccessLevel = 'admin' | 'viewer';

/** On an answered request: the level that was granted. */
export const levelKey = 'pawl.dev/access-level';

export const validitySeconds = { least: 600, usual: 3600, most: 24 * 3600 };

export interface SigningRequest extends KubeObject {
  spec: {
    request: string;
    signerName: string;
    expirationSeconds?: number;
    usages: string[];
    username?: string;
    uid?: string;
    groups?: string[];
    extra?: Record<string, string[]>;
  };
  status?: { certificate?: string; conditions?: Condition[] };
}

export interface ShootName {
  namespace: string;
  name: string;
  /** Asks for a viewer's kubeconfig even if the user could have an admin's. */
  viewer?: boolean;
}

/** The shoot's name goes in the signer name because that, unlike a label, cannot be changed later. */
export const signerNameOf = ({ namespace, name, viewer }: ShootName): string =>
  `shoots.pawl.dev/${namespace}.${name}${viewer ? '.viewer' : ''}`;

export function shootOfSigner(signerName: string): ShootName | undefined {
  const [, namespace, name, viewer] = /^shoots\.pawl\.dev\/([^.]+)\.(.+?)(\.viewer)?$/.exec(signerName) ?? [];
  return namespace && name ? { namespace, name, ...(viewer && { viewer: true }) } : undefined;
}

export const refusalOf = ({ status }: SigningRequest): Condition | undefined =>
  status?.conditions?.find(({ type }) => type === 'Denied' || type === 'Failed');

export const isAnswered = (request: SigningRequest): boolean =>
  request.status?.certificate !== undefined || refusalOf(request) !== undefined;
