// The two ways to make an external issuer renew a certificate after the CA has changed.
import { managers } from '../../operations/kyma/rules/names.js';
import { describe, idOf } from '../../lib/kube/objects.js';
import type { Certificate, IssuerApi, Validity } from '../../operations/watcher/rules/certificates.js';
import { predatesAuthority, requestedNote, wasRenewedFor } from '../../operations/watcher/rules/renewal.js';
import type { CertificateSettings } from '../../operations/watcher/rules/settings.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { describeCertificate } from '../../lib/pki/index.js';
import { PawlError } from '../../lib/errors.js';
import { isRootTrusted, signerOf, type Trust } from './trust.js';

export interface Issued {
  certificate?: Certificate;
  secret?: Secret;
}

export interface Rotation {
  isDue(issued: Issued, trust: Trust): Promise<boolean>;
  /** Returns whether a renewal was due. */
  renewIfDue(issued: Issued, trust: Trust): Promise<boolean>;
}

export interface RotationDeps {
  controlPlane: KubeClient;
  api: IssuerApi;
  settings: CertificateSettings;
}

/** Asks the issuer for a renewal. The old certificate stays in use and trusted until the new one exists. */
export function renewThroughIssuer({ controlPlane, api, settings }: RotationDeps): Rotation {
  function isDue({ certificate, secret }: Issued, trust: Trust): boolean {
    const { bundledAt } = trust;
    const issuedAt = certificate && api.validityOf(certificate, settings).issuedAt;
    if (!certificate || !issuedAt || !bundledAt) return false;
    if (api.isRenewing(certificate) || wasRenewedFor(bundledAt, certificate, secret)) return false;
    // Timestamps have only whole seconds, so also check which CA signed the certificate.
    return issuedAt < bundledAt || (isRootTrusted(trust) && signerOf(secret, trust) === 'previous');
  }

  return {
    isDue: (issued, trust) => Promise.resolve(isDue(issued, trust)),
    async renewIfDue(issued, trust) {
      const { certificate, secret } = issued;
      if (!certificate || !trust.bundledAt || !isDue(issued, trust)) return false;
      const writer = { manager: managers.operator };
      const { resourceVersion } = certificate.metadata;
      const metadata = { resourceVersion, annotations: requestedNote(trust.bundledAt, secret) };
      const noted = await controlPlane.patch<Certificate>(certificate, { metadata }, writer);
      const { updated, subresource } = api.renewalOf(noted, new Date());
      await controlPlane.replace(updated, { ...writer, subresource });
      return true;
    },
  };
}

/** Deletes a Secret that is older than the CA, so that the issuer makes a new one. */
export function renewByDeletion(
  { controlPlane, api, settings }: RotationDeps,
  authority: { name: string; cacheTtlMs: number },
): Rotation {
  const authorityId = idOf(api.kind, authority.name, settings.namespace);
  let cached: { validity: Validity; until: number } | undefined;

  async function readValidity(): Promise<Validity> {
    const certificate = await controlPlane.get<Certificate>(authorityId);
    if (!certificate) {
      throw new PawlError('NotFound', `${describe(authorityId)}, which --ca-cert-name names, does not exist`);
    }
    const validity = api.validityOf(certificate, settings);
    // A cache hit never extends the entry, or a busy control plane would never notice an early rotation.
    cached = {
      validity,
      until: Math.min(Date.now() + authority.cacheTtlMs, validity.renewAt?.getTime() ?? 0),
    };
    return validity;
  }

  return {
    async isDue({ secret }, { root }) {
      // A newer root invalidates the cache at once, because runtimes are locked out as soon as it changes.
      const rootIssuedAt = root ? describeCertificate(root).notBefore : 0;
      const isFresh = cached && Date.now() < cached.until && (cached.validity.issuedAt ?? 0) >= rootIssuedAt;
      const validity = cached && isFresh ? cached.validity : await readValidity();
      return predatesAuthority(secret, validity, new Date());
    },
    async renewIfDue({ secret }) {
      // Bypass the cache, because the worker that found the renewal due may have had fresher data.
      if (!secret || !predatesAuthority(secret, await readValidity(), new Date())) return false;
      await controlPlane.delete(secret, { uid: secret.metadata.uid });
      return true;
    },
  };
}
