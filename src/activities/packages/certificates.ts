import {
  describe,
  idOf,
  isDeleting,
  isOwnedBy,
  kinds,
  secretData,
  secretText,
} from '../../lib/kube/objects.js';
import type { WebhookServer } from '../../operations/packages/rules/contents.js';
import {
  certificateUsesOf,
  rootSecretName,
  secretName,
  webhookPort,
} from '../../operations/packages/rules/names.js';
import {
  asController,
  asKeeper,
  belongsTo,
  isOfPackage,
  withOwners,
} from '../../operations/packages/rules/ownership.js';
import { revisionsOf } from '../../operations/packages/rules/revisions.js';
import { serviceNameOf } from '../../operations/packages/rules/runtime.js';
import type { Lineage, Package, PackageRef } from '../../operations/packages/rules/types.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { Secret } from '../../lib/kube/types.js';
import * as pki from '../../lib/pki/index.js';
import { classOf, PawlError, withContext } from '../../lib/errors.js';
import { expiriesIn } from '../runner/expiry.js';
import { dataOf, pairIn, saveSecret } from '../watcher/secrets.js';
import { type ClusterContext, type PackageContext, readLineage } from './context.js';
import { readRuntimeConfig } from './runtime.js';

/** The key is RSA because Crossplane reads no other, and its package manager may take over again. */
const authorityRequest = {
  commonName: 'Crossplane',
  lifetimeMs: 10 * 365 * 86_400_000,
  keyType: 'RSA-2048',
} as const;

interface Leaf {
  secret: Secret;
  wanted: pki.WantedCertificate;
  /** Only the Secret's owners are wrong. */
  isValid?: boolean;
}

/** Reads the Secret, or returns an empty one to create it from. */
async function readSecret({ cluster, settings }: ClusterContext, name: string): Promise<Secret> {
  const id = idOf(kinds.Secret, name, settings.namespace);
  return (await cluster.get<Secret>(id)) ?? id;
}

/** All providers share the CA. If several create it at once, one wins and the others reread it. */
const ensureAuthority = (context: PackageContext): Promise<pki.KeyPair> =>
  retryOnConflict(async () => {
    const secret = await readSecret(context, rootSecretName);
    const stored = pairIn(secret);
    if (stored) return stored;
    if (secret.data?.['tls.crt'] || secret.data?.['tls.key']) {
      throw new PawlError(
        'InvalidCertificate',
        `${describe(secret)} lacks tls.crt or tls.key; mend or delete it`,
      );
    }
    const authority = await pki.createAuthority(authorityRequest);
    await saveSecret(context.cluster, secret, { data: dataOf(authority, authority.certificate) });
    return authority;
  });

async function staleLeaves(
  context: PackageContext,
  lineage: Lineage,
  authority: pki.KeyPair,
): Promise<Leaf[]> {
  const { pkg, revision, all } = lineage;
  const { namespace, certificateLifetimeMs } = context.settings;
  // A function reads its certificate only when it starts, so a renewal would not reach it.
  const lifetimeMs = pkg.kind === 'Function' ? authorityRequest.lifetimeMs : certificateLifetimeMs;
  const service = serviceNameOf(pkg, await readRuntimeConfig(context, revision));
  const leaf = async (use: pki.Usage, dnsNames: string[]): Promise<Leaf> => ({
    secret: await readSecret(context, secretName(pkg, use)),
    wanted: { commonName: 'Crossplane', dnsNames, usages: [use], lifetimeMs },
  });
  // The certificate must cover both revisions' Services, as the old one runs on if the upgrade is refused.
  const revisions = revisionsOf(pkg.metadata.name, all);
  const upcoming = await readRuntimeConfig(context, revisions.at(-1) ?? revision).then(
    (config) => [serviceNameOf(pkg, config)],
    (error: unknown) => {
      if (classOf(error) === 'NotFound') return [];
      throw error;
    },
  );
  const existing = await context.cluster.list(kinds.Service, { namespace, metadataOnly: true });
  const inUse = existing.filter((each) => belongsTo(each, lineage)).map(({ metadata }) => metadata.name);
  const hosts = [...new Set([service, ...upcoming, ...inUse])].flatMap((name) => [
    name,
    `${name}.${namespace}`,
    `${name}.${namespace}.svc`,
  ]);

  // Crossplane's certificates stay: its webhook configurations trust the leaf itself.
  const isSound = ({ secret, wanted }: Leaf, dnsNames: string[]): boolean =>
    secretText(secret, 'ca.crt') === authority.certificate &&
    [[], ['Crossplane']].some(
      (organizations) => !pki.whyReissue(pairIn(secret), { ...wanted, dnsNames, organizations }, authority),
    );
  const leaves = await Promise.all(
    certificateUsesOf(pkg).map(async (use) => {
      const found = await leaf(use, use === 'server' ? hosts : [revision.metadata.name]);
      // Revisions share the client certificate, so one that names an earlier revision is kept.
      const accepted = use === 'server' ? [hosts] : revisions.map(({ metadata }) => [metadata.name]);
      return { ...found, isValid: accepted.some((dnsNames) => isSound(found, dnsNames)) };
    }),
  );
  return leaves.filter(({ secret, isValid }) => !isValid || !(isOwnedBy(secret, pkg) || isDeleting(pkg)));
}

export async function needsCertificates(context: PackageContext, lineage: Lineage): Promise<boolean> {
  const authority = pairIn(await readSecret(context, rootSecretName));
  return !authority || (await staleLeaves(context, lineage, authority)).length > 0;
}

/**
 * Issues missing certificates, and renews after two thirds of a lifetime. Webhooks trust the CA, so they need
 * no update.
 */
export async function issueProviderCertificates(
  context: PackageContext,
  ref: PackageRef,
  name: string,
): Promise<void> {
  const lineage = await readLineage(context.cluster, ref, name);
  const authority = await ensureAuthority(context);
  await retryOnConflict(async () => {
    for (const { secret, wanted, isValid } of await staleLeaves(context, lineage, authority)) {
      const pair = isValid
        ? undefined
        : await pki.issue(authority, wanted).catch((error: unknown) => {
            throw withContext(`signing with Secret ${rootSecretName}`, error);
          });
      const others = secret.metadata.ownerReferences?.filter((owner) => !isOfPackage(owner, lineage)) ?? [];
      const owner = others.some(({ controller }) => controller)
        ? asKeeper(lineage.pkg)
        : asController(lineage.pkg);
      const ownerReferences = withOwners(others, ...(isDeleting(lineage.pkg) ? [] : [owner]), lineage.anchor);
      const base = { ...secret, metadata: { ...secret.metadata, ownerReferences } };
      await context.beforeWrites();
      await saveSecret(context.cluster, base, { data: pair ? dataOf(pair, authority.certificate) : {} });
    }
  });
}

/**
 * Crossplane renews nothing, so it gets certificates that last as long as the CA. It has webhooks trust `tls.crt`,
 * which therefore ends with the CA: the pods serve the old leaf for a while yet.
 */
export async function prolongCertificates(context: ClusterContext, pkg: Package): Promise<void> {
  const authority = pairIn(await readSecret(context, rootSecretName));
  if (!authority) return;
  const end = pki.describeCertificate(authority.certificate).notAfter;
  for (const use of certificateUsesOf(pkg)) {
    await retryOnConflict(async () => {
      const secret = await readSecret(context, secretName(pkg, use));
      const stored = pairIn(secret);
      const leaf = stored && pki.describeCertificate(stored.certificate);
      if (!leaf || leaf.notAfter >= end) return;
      const wanted = { commonName: 'Crossplane', dnsNames: leaf.dnsNames, usages: [use] };
      const { certificate, key } = await pki.issue(authority, {
        ...wanted,
        lifetimeMs: authorityRequest.lifetimeMs,
      });
      const chain = pki.joinBundle([certificate, authority.certificate]);
      await saveSecret(context.cluster, secret, { data: secretData({ 'tls.crt': chain, 'tls.key': key }) });
    });
  }
}

/** Only the leaves are read, because a certificate never outlasts its CA. */
export const providerExpiries = (context: PackageContext, provider: Package): Promise<Date[]>[] =>
  certificateUsesOf(provider).map(async (use) =>
    expiriesIn(await readSecret(context, secretName(provider, use))),
  );

/** Throws until the certificate exists, because a webhook with a placeholder CA would block writes. */
export async function readWebhookServer(
  context: PackageContext,
  { pkg, revision }: Lineage,
): Promise<WebhookServer> {
  const secret = await readSecret(context, secretName(pkg, 'server'));
  const caBundle = secret.data?.['ca.crt'];
  if (!caBundle || !secret.data?.['tls.crt']) {
    throw new PawlError('NoCertificate', `${describe(secret)} holds no certificate yet`);
  }
  const name = serviceNameOf(pkg, await readRuntimeConfig(context, revision));
  return { caBundle, service: { name, namespace: context.settings.namespace, port: webhookPort } };
}
