// What a Kyma's certificate must say, and how each external issuer's Certificate resource spells it.
import type { Condition, Kind, KubeObject } from '../../../lib/kube/types.js';
import { formatDuration } from '../../../lib/duration.js';
import { PawlError } from '../../../lib/errors.js';
import { annotations, labels } from '../../kyma/rules/names.js';
import { idOf, timestamp } from '../../../lib/kube/objects.js';
import { certificateLabels, certificateNameOf, webhookName } from './names.js';
import type { CertificateSettings } from './settings.js';

export interface Certificate extends KubeObject {
  spec?: Record<string, unknown> & { renew?: boolean; ensureRenewedAfter?: string };
  status?: {
    conditions?: Condition[];
    notBefore?: string;
    renewalTime?: string;
    issuanceDate?: string;
    expirationDate?: string;
  };
}

/** Each field is absent until the issuer has reported it. */
export interface Validity {
  issuedAt?: Date;
  renewAt?: Date;
}

export interface Identity {
  /** The runtime's ID, by which the listener knows it. */
  commonName?: string;
  dnsNames: string[];
}

export interface IssuerApi {
  kind: Kind;
  specOf(name: string, identity: Identity, settings: CertificateSettings): Record<string, unknown>;
  validityOf(certificate: Certificate, settings: Pick<CertificateSettings, 'renewBeforeMs'>): Validity;
  /** A renewal has been asked for and has not ended. */
  isRenewing(certificate: Certificate): boolean;
  /** Returns the update that requests a renewal. */
  renewalOf(certificate: Certificate, now: Date): { updated: Certificate; subresource?: string };
}

export const subject = {
  organizationalUnits: ['BTP Kyma Runtime'],
  organizations: ['SAP SE'],
  localities: ['Walldorf'],
  provinces: ['Baden-Württemberg'],
  countries: ['DE'],
};

export function identityOf({ metadata }: KubeObject, settings: CertificateSettings): Identity {
  const domain = metadata.annotations?.[annotations.domain]?.trim();
  if (!domain) {
    const message = `the Kyma has no ${annotations.domain} annotation, which its watcher's certificate must name`;
    throw new PawlError('InvalidSpec', message, { retryable: false });
  }
  const service = `${webhookName}.${settings.syncNamespace}.svc`;
  const names = [domain, ...settings.additionalDnsNames, `${service}.cluster.local`, service];
  return {
    commonName: metadata.labels?.[labels.runtimeId] || undefined,
    dnsNames: [...new Set(names.map((name) => name.trim()).filter(Boolean))],
  };
}

export function dateOf(text: string | undefined): Date | undefined {
  const date = new Date(text && /^\d{4}-\d\d-\d\dT/.test(text) ? text : NaN);
  return Number.isNaN(date.getTime()) ? undefined : date;
}

const commonSpec: IssuerApi['specOf'] = (secretName, identity, settings) => ({
  ...identity,
  secretName,
  duration: formatDuration(settings.lifetimeMs),
  renewBefore: formatDuration(settings.renewBeforeMs),
});

export const certManager: IssuerApi = {
  kind: { apiVersion: 'cert-manager.io/v1', kind: 'Certificate' },
  specOf: (name, identity, settings) => ({
    ...commonSpec(name, identity, settings),
    subject,
    issuerRef: { name: settings.issuer.name, kind: 'Issuer' },
    secretTemplate: { labels: certificateLabels },
    usages: ['digital signature', 'key encipherment'],
    privateKey: { algorithm: 'RSA', size: settings.keySize, encoding: 'PKCS1', rotationPolicy: 'Always' },
  }),
  validityOf: ({ status }) => ({ issuedAt: dateOf(status?.notBefore), renewAt: dateOf(status?.renewalTime) }),
  isRenewing: ({ status }) =>
    status?.conditions?.some(({ type, status }) => type === 'Issuing' && status === 'True') ?? false,
  renewalOf(certificate, now) {
    const issuing: Condition = {
      type: 'Issuing',
      status: 'True',
      reason: 'ManuallyTriggered',
      message: 'Certificate re-issuance manually triggered',
      observedGeneration: certificate.metadata.generation,
      lastTransitionTime: timestamp(now),
    };
    const others = certificate.status?.conditions?.filter(({ type }) => type !== 'Issuing') ?? [];
    const status = { ...certificate.status, conditions: [...others, issuing] };
    return { updated: { ...certificate, status }, subresource: 'status' };
  },
};

export const gardenerCertManagement: IssuerApi = {
  kind: { apiVersion: 'cert.gardener.cloud/v1alpha1', kind: 'Certificate' },
  specOf: (name, identity, settings) => ({
    ...commonSpec(name, identity, settings),
    issuerRef: settings.issuer,
    secretLabels: certificateLabels,
    privateKey: { algorithm: 'RSA', size: settings.keySize },
  }),
  validityOf({ status }, { renewBeforeMs }) {
    const expiry = dateOf(status?.expirationDate);
    const renewAt = expiry && new Date(expiry.getTime() - renewBeforeMs);
    return { issuedAt: dateOf(status?.issuanceDate), renewAt };
  },
  // Gardener acknowledges `renew` by turning it into `ensureRenewedAfter`, and only then issues.
  isRenewing: ({ spec, status }) =>
    spec?.renew === true || (dateOf(spec?.ensureRenewedAfter) ?? 0) > (dateOf(status?.issuanceDate) ?? 0),
  renewalOf: (certificate) => ({
    updated: { ...certificate, spec: { ...certificate.spec, renew: true, ensureRenewedAfter: undefined } },
  }),
};

/** Returns undefined for the built-in issuer. */
export const issuerApiOf = (certManagement: string): IssuerApi | undefined =>
  [certManager, gardenerCertManagement].find(({ kind }) => kind.apiVersion === certManagement);

export function certificateFor(kyma: KubeObject, api: IssuerApi, settings: CertificateSettings): Certificate {
  const name = certificateNameOf(kyma.metadata.name);
  const spec = api.specOf(name, identityOf(kyma, settings), settings);
  return { ...idOf(api.kind, name, settings.namespace), spec };
}

/** Whether `live` says all that `wanted` does. Fields that others added or defaulted make no difference. */
export function satisfies(live: unknown, wanted: unknown): boolean {
  if (typeof wanted !== 'object' || wanted === null) return wanted === undefined || live === wanted;
  if (typeof live !== 'object' || live === null) return false;
  if (Array.isArray(wanted) && (live as unknown[]).length !== wanted.length) return false;
  return Object.entries(wanted).every(([key, value]) =>
    satisfies((live as Record<string, unknown>)[key], value),
  );
}
