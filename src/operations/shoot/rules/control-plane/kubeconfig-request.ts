// An admin kubeconfig is asked for with a CertificateSigningRequest in the garden. Its API server writes
// the caller's identity into the spec and lets nobody change that, and the private key stays with the caller.
import type { Condition, KubeObject } from '../../../../lib/kube/types.js';

export const signingRequestKind = { apiVersion: 'certificates.k8s.io/v1', kind: 'CertificateSigningRequest' };

/** Pawl watches only the requests with these labels. */
export const requestLabels = { 'pawl.dev/admin-kubeconfig': 'true' };

/** On an answered request: the shoot's addresses and CA bundle. */
export const clustersKey = 'pawl.dev/clusters';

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

interface ShootName {
  namespace: string;
  name: string;
}

/** The shoot's name goes in the signer name because that, unlike a label, cannot be changed later. */
export const signerNameOf = ({ namespace, name }: ShootName): string =>
  `shoots.pawl.dev/${namespace}.${name}`;

export function shootOfSigner(signerName: string): ShootName | undefined {
  const [, namespace, name] = /^shoots\.pawl\.dev\/([^.]+)\.(.+)$/.exec(signerName) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}

export const refusalOf = ({ status }: SigningRequest): Condition | undefined =>
  status?.conditions?.find(({ type }) => type === 'Denied' || type === 'Failed');

export const isAnswered = (request: SigningRequest): boolean =>
  request.status?.certificate !== undefined || refusalOf(request) !== undefined;
