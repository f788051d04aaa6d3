import { setTimeout as sleep } from 'node:timers/promises';
import { groupOf, idOf, kinds, secretText, versionOf } from '../../lib/kube/objects.js';
import type { Certificate } from '../../operations/watcher/rules/certificates.js';
import { authorityNamespace as namespace, rootSecretId } from '../../operations/watcher/rules/names.js';
import type { Kind, KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import * as pki from '../../lib/pki/index.js';
import { digestOf } from '../../lib/digest.js';
import { parseDuration } from '../../lib/duration.js';
import { controlLoop } from '../../lib/control-loop.js';
import { asSandbox } from '../kubelet/types.js';
import type { StandIn } from '../types.js';
import { dialects, type Dialect } from './issuer-dialects.js';
import { dataOf, pairIn } from '../../activities/watcher/secrets.js';

export interface IssuerFaults {
  /** It does nothing at all, as if scaled to zero. */
  stopped?: boolean;
  /** It takes requests on and keeps failing to sign. */
  failing?: boolean;
  /** How long each signature takes. */
  delayMs?: number;
}

export interface StandInIssuer extends StandIn {
  /** Replaces the faults in force. With none, it catches up. */
  misbehave(faults?: IssuerFaults): void;
}

interface Spec {
  secretName: string;
  isCA?: boolean;
  commonName?: string;
  subject?: pki.Subject;
  dnsNames?: string[];
  ipAddresses?: string[];
  duration?: string;
  renewBefore?: string;
}

/** For a control plane that lacks the issuer's real one. It checks nothing. */
const schemalessCrd = (kind: Kind): KubeObject => ({
  ...idOf(kinds.CustomResourceDefinition, `certificates.${groupOf(kind)}`),
  spec: {
    group: groupOf(kind),
    scope: 'Namespaced',
    names: { kind: kind.kind, plural: 'certificates' },
    versions: [
      {
        ...{ name: versionOf(kind), served: true, storage: true, subresources: { status: {} } },
        schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
      },
    ],
  },
});

const wantedBy = (spec: Spec): pki.WantedCertificate => ({
  commonName: spec.commonName,
  subject: spec.subject,
  dnsNames: spec.dnsNames,
  ips: spec.ipAddresses,
  usages: [],
  lifetimeMs: parseDuration(spec.duration ?? '2160h') ?? 0,
  renewBeforeMs: parseDuration(spec.renewBefore ?? ''),
});

async function sign(client: KubeClient, spec: Spec): Promise<Record<string, string>> {
  // The real issuers do not backdate, and rotation is judged by that date.
  const request = { ...wantedBy(spec), notBefore: new Date() };
  if (spec.isCA) {
    const pair = await pki.createAuthority({ ...request, commonName: spec.commonName ?? 'ca' });
    return dataOf(pair, pair.certificate);
  }
  const authority = pairIn(await client.get<Secret>(rootSecretId));
  if (!authority) throw new Error('the root Secret holds no CA');
  return dataOf(await pki.issue(authority, request), authority.certificate);
}

/** Returns when the certificate is due. */
async function reconcile(
  client: KubeClient,
  dialect: Dialect,
  name: string,
  faults: IssuerFaults,
): Promise<Date | undefined> {
  const certificate = await client.get<Certificate>(idOf(dialect.kind, name, namespace));
  if (!certificate) return undefined;
  const acknowledgement = await dialect.acknowledgement?.(certificate);
  if (acknowledgement) return void (await client.patch(certificate, acknowledgement, asSandbox));

  const spec = certificate.spec as unknown as Spec;
  const secretId = idOf(kinds.Secret, spec.secretName, namespace);
  let secret = await client.get<Secret>(secretId);
  // A new CA is no reason to reissue, for the real issuers either.
  const signer = { certificate: secretText(secret, 'ca.crt') ?? '' };
  if (
    dialect.isAskedToRenew(certificate) ||
    pki.whyReissue(pairIn(secret), wantedBy(spec), spec.isCA ? undefined : signer)
  ) {
    await sleep(faults.delayMs ?? 0);
    if (faults.failing) throw new Error('the stand-in issuer was told to fail');
    const data = await sign(client, spec);
    const metadata = { ...secretId.metadata, labels: dialect.secretLabels(certificate) };
    secret = await client.apply<Secret>(
      { ...secretId, metadata, type: 'kubernetes.io/tls', data },
      asSandbox,
    );
  }

  const issued = secretText(secret, 'tls.crt') ?? '';
  const renewAt = pki.renewalTime(issued, wantedBy(spec), spec.isCA ? undefined : signer);
  const status = dialect.statusOf({ ...pki.describeCertificate(issued), renewAt });
  if (digestOf(status) !== digestOf(certificate.status)) {
    await client.replace({ ...certificate, status }, { ...asSandbox, subresource: 'status' });
  }
  return renewAt;
}

/**
 * A stand-in for cert-manager or Gardener's cert-management in `istio-system`. It really signs: a CA's
 * Certificate with its own key, any other with the root Secret. Keys are P-256 whatever was asked, for speed.
 */
export function standInIssuer(name: keyof typeof dialects): StandInIssuer {
  const dialect: Dialect = dialects[name];
  let faults: IssuerFaults = {};
  let catchUp = (): void => {};

  return {
    name,
    misbehave(given = {}) {
      faults = given;
      catchUp();
    },
    async seed({ controlPlane: { client } }) {
      if (!(await client.discover(dialect.kind))) await client.apply(schemalessCrd(dialect.kind), asSandbox);
    },
    start({ controlPlane: { client }, signal, log }) {
      const loop = controlLoop(
        async (key) => {
          const due = faults.stopped ? undefined : await reconcile(client, dialect, key, faults);
          if (due) loop.wake(key, Math.max(due.getTime() - Date.now(), 100));
        },
        { signal, log: log.child({ standIn: name }) },
      );
      const changed = ({ metadata }: KubeObject): void => loop.wake(metadata.name);
      const certificates = client.watch(dialect.kind, { namespace, signal, changed });
      catchUp = () => certificates.all().forEach(changed);
      client.watch(kinds.Secret, { namespace, signal, metadataOnly: true, deleted: catchUp });
    },
  };
}
