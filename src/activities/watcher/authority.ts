import { isIP } from 'node:net';
import { describe, secretData, secretText, timestamp } from '../../lib/kube/objects.js';
import {
  authorityWork,
  type AuthorityWork,
  type GatewayFacts,
} from '../../operations/watcher/rules/authority.js';
import type { GateFacts } from '../../operations/watcher/rules/gated-rotation.js';
import {
  authorityCommonName,
  bundledAtAnnotation,
  gatewaySecretId,
  rootSecretId,
} from '../../operations/watcher/rules/names.js';
import { bundledAtOf } from '../../operations/watcher/rules/renewal.js';
import {
  hasHadTurn,
  kymaKeyOf,
  newRecord,
  rotationKeys,
  rotationRecordOf,
  type RotationRecord,
} from '../../operations/watcher/rules/rotation-record.js';
import type { AuthoritySettings } from '../../operations/watcher/rules/settings.js';
import { annotate, retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import * as pki from '../../lib/pki/index.js';
import { PawlError, withContext } from '../../lib/errors.js';
import { dataOf, pairIn, saveSecret } from './secrets.js';
import { readAuthoritySecrets, type AuthoritySecrets } from './trust.js';

/** Manages the root and gateway Secrets. Each change rereads both, and is safe to race or repeat. */
export interface Authority {
  read(): Promise<AuthoritySecrets>;
  /** Throws if either Secret is damaged. */
  workFor(secrets: AuthoritySecrets): AuthorityWork;
  /** Undefined unless rotations are gated and there is a CA. */
  gateFacts(secrets: AuthoritySecrets): GateFacts | undefined;
  /** Whether a Kyma's certificate may follow the CA now. Only a gated rotation makes it wait for its turn. */
  letsReissue(secrets: AuthoritySecrets, kyma: KubeObject): boolean;
  /** Stores a gated rotation's record. */
  keep(record: RotationRecord): Promise<void>;
  /** Makes the built-in CA, if there is none or it is due. */
  renew(): Promise<void>;
  /** Puts the root into the gateway's bundle, and drops what has expired. */
  trust(): Promise<void>;
  /** Moves the gateway's server certificate to the root, if the time has come. */
  serve(): Promise<void>;
}

function about<T>(secret: KubeObject, read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw withContext(describe(secret), error);
  }
}

const invalid = (message: string): Error => new PawlError('InvalidCertificate', message);

export function createAuthority(client: KubeClient, settings: AuthoritySettings): Authority {
  const { host, builtin } = settings;
  const hostNames = isIP(host) ? { ips: [host] } : { dnsNames: [host] };
  const read = (): Promise<AuthoritySecrets> => readAuthoritySecrets(client, settings.scheme);

  function rootFacts({ certificate }: pki.KeyPair): { renewAt?: Date } {
    const { notBefore, notAfter } = pki.describeCertificate(certificate);
    if (!builtin) {
      if (notAfter <= new Date())
        throw invalid(`the CA expired at ${timestamp(notAfter)} and was not renewed`);
      return {};
    }
    // Use a foreign CA's own lifetime if it is shorter, or that CA would be due for renewal at once.
    const lifetimeMs = Math.min(builtin.lifetimeMs, notAfter.getTime() - notBefore.getTime());
    return { renewAt: pki.renewalTime(certificate, { ...builtin, lifetimeMs }) };
  }

  /** Whether the root is itself the server certificate. Only the built-in issuer can issue a separate one. */
  const servesAsItIs = (root: pki.KeyPair): boolean => !builtin || pki.namesHost(root.certificate, host);

  function previousServesUntil(gateway: Secret, root: pki.KeyPair, bundle: string[]): Date | undefined {
    const served = pairIn(gateway);
    if (!served) return new Date(0);
    if (servesAsItIs(root) && served.certificate === root.certificate) return undefined;
    const isFrom = (authority: string): boolean => pki.isSignedBy(served.certificate, authority);
    if (builtin && bundle.some(isFrom)) {
      if (!pki.namesHost(served.certificate, host)) return new Date(0);
      if (isFrom(root.certificate)) return undefined;
    }
    return pki.describeCertificate(served.certificate).notAfter;
  }

  function gatewayFacts(gateway: Secret, root: pki.KeyPair): GatewayFacts {
    const bundle = pki.splitBundle(secretText(gateway, 'ca.crt') ?? '');
    const isBundled = bundle.includes(pki.splitBundle(root.certificate)[0] ?? '');
    const bundledAt = bundledAtOf(gateway);
    if (isBundled && !bundledAt) throw invalid(`annotation ${bundledAtAnnotation} must be an RFC 3339 time`);
    return {
      rootBundledAt: isBundled ? bundledAt : undefined,
      expiries: bundle.map((member) => pki.describeCertificate(member).notAfter),
      previousServesUntil: previousServesUntil(gateway, root, bundle),
    };
  }

  function gateFacts({ root }: AuthoritySecrets): GateFacts | undefined {
    const pair = pairIn(root);
    if (!settings.gate || !pair) return undefined;
    const authority = pki.describeCertificate(pair.certificate).fingerprint.slice(0, 16);
    const record = rotationRecordOf(root);
    const override = root?.metadata.annotations?.[rotationKeys.override];
    return { authority, record: record?.authority === authority ? record : undefined, override };
  }

  function workFor({ root, gateway }: AuthoritySecrets): AuthorityWork {
    const pair = pairIn(root);
    if (!pair && (root?.data?.['tls.crt'] || root?.data?.['tls.key'])) {
      throw invalid(`${describe(rootSecretId)} needs both tls.crt and tls.key`);
    }
    const facts = pair && {
      root: about(rootSecretId, () => rootFacts(pair)),
      gateway: gateway && about(gateway, () => gatewayFacts(gateway, pair)),
      gate: gateFacts({ root }),
    };
    return authorityWork(facts ?? {}, settings, new Date());
  }

  function letsReissue(secrets: AuthoritySecrets, kyma: KubeObject): boolean {
    if (!settings.gate) return true;
    try {
      return !workFor(secrets).rotation || hasHadTurn(gateFacts(secrets)?.record, kymaKeyOf(kyma));
    } catch {
      // The `ca` operation reports the damaged Secret, and the current certificate keeps working.
      return false;
    }
  }

  const keep = async (record: RotationRecord): Promise<void> =>
    void (await annotate(client, rootSecretId, { [rotationKeys.record]: JSON.stringify(record) }, 'pawl'));

  /** Call this before the switch, because afterwards no run would come back to record the reason. */
  async function recordSwitch(secrets: AuthoritySecrets): Promise<void> {
    const { authority, because } = workFor(secrets).rotation ?? {};
    if (!authority || !because) return;
    const now = new Date();
    const record = gateFacts(secrets)?.record ?? newRecord(authority, now);
    await keep({ ...record, switched: { at: timestamp(now), because } });
  }

  async function serverPair(root: pki.KeyPair): Promise<pki.KeyPair> {
    if (servesAsItIs(root)) return root;
    const lifetimeMs = pki.describeCertificate(root.certificate).notAfter.getTime() - Date.now() + 1000;
    const pair = await pki.issue(root, {
      ...hostNames,
      commonName: 'listener',
      usages: ['server'],
      lifetimeMs,
    });
    // Fail here, or every following plan would replace the certificate again.
    if (!pki.namesHost(pair.certificate, host)) throw invalid(`no certificate can name the host ${host}`);
    return pair;
  }

  const ifNeeded =
    (work: 'renew' | 'trust' | 'serve', change: (secrets: AuthoritySecrets) => Promise<void>) =>
    (): Promise<void> =>
      retryOnConflict(async () => {
        const secrets = await read();
        if (workFor(secrets)[work]) await change(secrets);
      });

  return {
    read,
    workFor,
    gateFacts,
    letsReissue,
    keep,

    renew: ifNeeded('renew', async ({ root = { ...rootSecretId, type: 'kubernetes.io/tls' } }) => {
      if (!builtin) return;
      const { lifetimeMs } = builtin;
      const pair = await pki.createAuthority({ ...hostNames, commonName: authorityCommonName, lifetimeMs });
      await saveSecret(client, root, { data: dataOf(pair, pair.certificate) });
    }),

    trust: ifNeeded('trust', async ({ root, gateway }) => {
      const pair = pairIn(root);
      if (!pair) return;
      const [rootCertificate = ''] = pki.splitBundle(pair.certificate);
      const known = pki.splitBundle(secretText(gateway ?? root, 'ca.crt') ?? '');
      const isNew = !gateway || !known.includes(rootCertificate);
      const bundle = pki.dropExpired(pki.joinBundle(isNew ? [rootCertificate, ...known] : known));
      await saveSecret(client, gateway ?? gatewaySecretId, {
        data: gateway ? secretData({ 'ca.crt': bundle }) : dataOf(await serverPair(pair), bundle),
        annotations: isNew ? { [bundledAtAnnotation]: timestamp(new Date()) } : {},
      });
    }),

    serve: ifNeeded('serve', async ({ root, gateway }) => {
      const pair = pairIn(root);
      if (!pair || !gateway) return;
      const { certificate, key } = await serverPair(pair);
      await recordSwitch({ root, gateway });
      await saveSecret(client, gateway, { data: secretData({ 'tls.crt': certificate, 'tls.key': key }) });
    }),
  };
}
