// How the two certificate issuers that the stand-in plays are asked, and how they answer.
import { setTimeout as sleep } from 'node:timers/promises';
import { holds, timestamp } from '../../lib/kube/objects.js';
import {
  certManager,
  gardenerCertManagement,
  type Certificate,
} from '../../operations/watcher/rules/certificates.js';
import type { Kind } from '../../lib/kube/types.js';

export interface Dates {
  notBefore: Date;
  notAfter: Date;
  renewAt: Date;
}

export interface Dialect {
  kind: Kind;
  secretLabels(certificate: Certificate): Record<string, string> | undefined;
  isAskedToRenew(certificate: Certificate): boolean;
  /** The patch by which the issuer takes a request on, before it does the work. */
  acknowledgement?(certificate: Certificate): Promise<object | undefined>;
  statusOf(dates: Dates): object;
}

export const dialects = {
  'cert-manager': {
    kind: certManager.kind,
    secretLabels: ({ spec }) =>
      (spec?.secretTemplate as { labels?: Record<string, string> } | undefined)?.labels,
    isAskedToRenew: (certificate) => holds(certificate, 'Issuing'),
    statusOf: ({ notBefore, notAfter, renewAt }) => ({
      conditions: [{ type: 'Ready', status: 'True', reason: 'Ready' }],
      notBefore: timestamp(notBefore),
      notAfter: timestamp(notAfter),
      renewalTime: timestamp(renewAt),
    }),
  },
  gardener: {
    kind: gardenerCertManagement.kind,
    secretLabels: ({ spec }) => spec?.secretLabels as Record<string, string> | undefined,
    isAskedToRenew: ({ spec, status }) => (spec?.ensureRenewedAfter ?? '') > (status?.issuanceDate ?? ''),
    async acknowledgement({ spec, status }) {
      if (!spec?.renew) return undefined;
      // Within the second of the last signature, the request would look answered already.
      if (status?.issuanceDate === timestamp(new Date())) await sleep(1000);
      return { spec: { renew: null, ensureRenewedAfter: timestamp(new Date()) } };
    },
    statusOf: ({ notBefore, notAfter }) => ({
      state: 'Ready',
      issuanceDate: timestamp(notBefore),
      expirationDate: timestamp(notAfter),
    }),
  },
} satisfies Record<string, Dialect>;
