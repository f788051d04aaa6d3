import { managers } from '../../operations/kyma/rules/names.js';
import { idOf } from '../../lib/kube/objects.js';
import { certificateFor, satisfies, type Certificate } from '../../operations/watcher/rules/certificates.js';
import { certificateNameOf } from '../../operations/watcher/rules/names.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { UnknownKindError } from '../../lib/kube/errors.js';
import type { KubeObject, Secret } from '../../lib/kube/types.js';
import { withContext } from '../../lib/errors.js';
import { certificateSecretId, type Issuer } from './issuer.js';
import type { Issued, Rotation, RotationDeps } from './rotation.js';
import type { Trust } from './trust.js';

interface ExternalIssuerDeps extends RotationDeps {
  rotation: Rotation;
  readTrust(): Promise<Trust>;
}

/** cert-manager or Gardener's cert-management: Pawl writes a Certificate, and they write its Secret. */
export function createExternalIssuer({
  controlPlane,
  api,
  settings,
  rotation,
  readTrust,
}: ExternalIssuerDeps): Issuer {
  const certificateId = (kymaName: string): KubeObject =>
    idOf(api.kind, certificateNameOf(kymaName), settings.namespace);

  async function readIssued(kymaName: string): Promise<Issued> {
    const [certificate, secret] = await Promise.all([
      controlPlane.get<Certificate>(certificateId(kymaName)),
      controlPlane.get<Secret>(certificateSecretId(kymaName, settings.namespace)),
    ]);
    return { certificate, secret };
  }

  return {
    async assess(kyma, trust) {
      const wanted = certificateFor(kyma, api, settings);
      const issued = await readIssued(kyma.metadata.name);
      const issue = !satisfies(issued.certificate?.spec, wanted.spec);
      return { secret: issued.secret, issue, rotate: await rotation.isDue(issued, trust) };
    },

    async issue(kyma) {
      try {
        await controlPlane.apply(certificateFor(kyma, api, settings), { manager: managers.operator });
      } catch (error) {
        if (!(error instanceof UnknownKindError)) throw error;
        throw withContext('install the certificate issuer, or pass --cert-management=builtin', error);
      }
    },

    followAuthority: (kyma) =>
      retryOnConflict(async () => {
        const [issued, trust] = await Promise.all([readIssued(kyma.metadata.name), readTrust()]);
        return rotation.renewIfDue(issued, trust);
      }),

    async remove(kymaName) {
      // Delete the Certificate first, or the issuer would recreate the Secret.
      await controlPlane.delete(certificateId(kymaName));
      await controlPlane.delete(certificateSecretId(kymaName, settings.namespace));
    },
  };
}
