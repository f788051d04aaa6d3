import { LRUCache } from 'lru-cache';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { describe } from '../../lib/kube/objects.js';
import { identityOf, subject } from '../../operations/watcher/rules/certificates.js';
import { certificateLabels, rootSecretId } from '../../operations/watcher/rules/names.js';
import { issuedByPawl, issuedNote } from '../../operations/watcher/rules/renewal.js';
import type { CertificateSettings, RotationScheme } from '../../operations/watcher/rules/settings.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import * as pki from '../../lib/pki/index.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import type { Authority } from './authority.js';
import { certificateSecretId, type Assessment, type Issuer } from './issuer.js';
import { dataOf, pairIn, saveSecret } from './secrets.js';
import { isRootTrusted, signerOf, trustOf, type Trust } from './trust.js';

interface BuiltinIssuerDeps {
  controlPlane: KubeClient;
  authority: Authority;
  scheme: RotationScheme;
  settings: CertificateSettings;
}

/** `validity` is absent if the certificate is unusable for a reason other than its age. */
interface Verdict {
  validity?: { issuedAt: Date; renewAt: Date };
}

/** Signs with the CA in the root Secret, so that nothing else has to be installed. */
export function createBuiltinIssuer({
  controlPlane,
  authority,
  scheme,
  settings,
}: BuiltinIssuerDeps): Issuer {
  const { lifetimeMs, renewBeforeMs, namespace } = settings;
  const wantedFor = (kyma: Kyma): pki.WantedCertificate => ({
    ...identityOf(kyma, settings),
    subject,
    lifetimeMs,
    renewBeforeMs,
  });
  const verdicts = new LRUCache<string, Verdict>({ max: 20_000 });

  function judge(secret: Secret | undefined, wanted: pki.WantedCertificate, trust: Trust): Verdict {
    const pair = pairIn(secret);
    const authorities = { certificate: [trust.root, ...trust.trusted].join('') };
    if (!pair || (pki.whyReissue(pair, wanted, authorities) ?? 'due') !== 'due') return {};
    const signer = signerOf(secret, trust) === 'root' && trust.root ? { certificate: trust.root } : undefined;
    const issuedAt = issuedByPawl(secret)?.issuedAt ?? pki.describeCertificate(pair.certificate).notBefore;
    return { validity: { issuedAt, renewAt: pki.renewalTime(pair.certificate, wanted, signer) } };
  }

  async function assess(kyma: Kyma, trust: Trust): Promise<Assessment> {
    const wanted = wantedFor(kyma);
    const secret = await controlPlane.get<Secret>(certificateSecretId(kyma.metadata.name, namespace));
    const key = digestOf([secret?.metadata.uid, secret?.metadata.resourceVersion, wanted, trust], 32);
    const verdict = verdicts.get(key) ?? judge(secret, wanted, trust);
    verdicts.set(key, verdict);
    const { validity } = verdict;
    if (!validity || validity.renewAt <= new Date()) return { secret, issue: true, rotate: false };
    const isBehind = signerOf(secret, trust) !== 'root' || validity.issuedAt < (trust.bundledAt ?? 0);
    const rotate = isRootTrusted(trust) && isBehind;
    return { secret, issue: false, rotate, renewAt: validity.renewAt.toISOString() };
  }

  const reissueIf = (kyma: Kyma, reason: 'issue' | 'rotate'): Promise<boolean> =>
    retryOnConflict(async () => {
      const secrets = await authority.read();
      const trust = trustOf(secrets, scheme);
      const assessment = await assess(kyma, trust);
      if (!assessment[reason]) return false;
      const root = pairIn(secrets.root);
      if (!root) throw new PawlError('NotFound', `${describe(rootSecretId)} holds no CA`);
      const wanted = wantedFor(kyma);
      const pair = await pki.issue(root, wanted);
      const data = { ...assessment.secret?.data, ...dataOf(pair, root.certificate) };
      // The issue time must not precede the CA's bundling, even if this worker's clock is behind.
      const issuedAt = new Date(Math.max(Date.now(), trust.bundledAt?.getTime() ?? 0));
      const annotations = issuedNote(
        { issuedAt, renewAt: pki.renewalTime(pair.certificate, wanted, root) },
        data,
      );
      const blank = { ...certificateSecretId(kyma.metadata.name, namespace), type: 'kubernetes.io/tls' };
      await saveSecret(controlPlane, assessment.secret ?? blank, {
        data,
        annotations,
        labels: certificateLabels,
      });
      return true;
    });

  return {
    assess,
    async issue(kyma) {
      // The first Kyma may come before the `ca` operation has run. This creates a CA but never replaces one.
      const { root, gateway } = await authority.read();
      if (!root) await authority.renew();
      if (!gateway) await authority.trust();
      await reissueIf(kyma, 'issue');
    },
    followAuthority: (kyma) => reissueIf(kyma, 'rotate'),
    async remove(kymaName) {
      await controlPlane.delete(certificateSecretId(kymaName, namespace));
    },
  };
}
