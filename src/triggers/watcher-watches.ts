// What starts the `watcher` and `ca` operations, and tells Kymas that their watcher needs attention.
import { kymaKinds } from '../domain/kyma/names.js';
import type { Watcher } from '../domain/kyma/types.js';
import { idOf, isDeleting, kinds } from '../domain/objects.js';
import { authorityInputs } from '../domain/watcher/authority.js';
import type { Certificate, IssuerApi, Validity } from '../domain/watcher/certificates.js';
import {
  authorityRef,
  certificateNameOf,
  gatewaySecretId,
  kymaNameOfCertificate,
  rootSecretId,
} from '../domain/watcher/names.js';
import { bundledAtOf, issuedByPawl } from '../domain/watcher/renewal.js';
import { watcherInputs, watcherRefOf } from '../domain/watcher/route.js';
import type { AuthoritySettings, CertificateSettings, Contract } from '../domain/watcher/settings.js';
import { managerOf } from '../domain/watcher/webhooks.js';
import type { Kind, KubeObject, Secret, Watched, WatchOptions } from '../kube/types.js';
import { digestOf } from '../support/digest.js';
import type { Notifier } from './types.js';
import { kymaRefOf, logWatchFailure, watchKymaIdentities, type WatchDeps } from './watcher-kymas.js';

interface WatcherWatchDeps extends WatchDeps {
  notifier: Notifier;
  contract: Contract;
  authority: AuthoritySettings;
  certificates: CertificateSettings;
  /** Undefined for the built-in issuer. */
  issuerApi: IssuerApi | undefined;
  authorityCertificateName: string;
}

/** What the watches know, for the metrics. */
export interface CertificateView {
  /** The Secret that the gateway serves with. */
  servingSecret(): Secret | undefined;
  /** By the name of the Kyma. */
  validities(): Map<string, Validity>;
}

/** A Certificate or its Secret, with no more than its dates. */
interface Dated extends KubeObject {
  validity?: Validity;
}

/** A change for the whole fleet reaches ten Kymas a second. */
const fanOutGapMs = 100;

export async function watchWatcherInputs(deps: WatcherWatchDeps): Promise<CertificateView> {
  const { controlPlane, notifier, signal, authority, certificates, issuerApi } = deps;
  const kymas = await watchKymaIdentities(deps);

  /** `after` hears of changes only: what the first list holds is the sweep's to compare. */
  async function watch<T extends KubeObject>(
    kind: Kind,
    options: Omit<WatchOptions<T>, 'signal'>,
    after: (object: T, change: { previous?: T; deleted: boolean }) => void,
  ): Promise<Watched<T>> {
    let listed = false;
    const watched = controlPlane.watch<T>(kind, {
      ...options,
      signal,
      changed(object, previous) {
        options.changed?.(object, previous);
        if (listed) after(object, { previous, deleted: false });
      },
      deleted(object) {
        options.deleted?.(object);
        after(object, { previous: object, deleted: true });
      },
      failed: logWatchFailure(deps.log, kind.kind),
    });
    // A kind that is not served yet must not hold the starter up; the Kymas will say what is missing.
    if (await controlPlane.discover(kind)) await watched.synced;
    listed = true;
    return watched;
  }

  const livingKymas = (): KubeObject[] => kymas.all().filter((kyma) => !isDeleting(kyma));

  function notifyFleet(reason: string): void {
    livingKymas().forEach((kyma, index) =>
      notifier.notify(kymaRefOf(kyma), reason, { delayMs: index * fanOutGapMs }),
    );
  }

  function notifyOwner({ metadata }: KubeObject, reason: string): void {
    const name = kymaNameOfCertificate(metadata.name);
    for (const kyma of livingKymas())
      if (kyma.metadata.name === name) notifier.notify(kymaRefOf(kyma), reason);
  }

  const differs = <T>(aspect: (object: T) => unknown, object: T, previous: T | undefined): boolean =>
    !previous || digestOf(aspect(object)) !== digestOf(aspect(previous));

  const secrets: { root?: Watched<Secret>; gateway?: Watched<Secret> } = {};
  const root = (): Secret | undefined => secrets.root?.all()[0];
  const gateway = (): Secret | undefined => secrets.gateway?.all()[0];

  function observeAuthority(): void {
    const secret = root();
    if (secret) return notifier.observe(authorityRef, secret, authorityInputs(secret, gateway(), authority));
    notifier.forget(authorityRef);
    if (authority.builtin) notifier.notify(authorityRef, 'there is no CA');
  }

  const isLegacy = authority.scheme === 'legacy';
  if (!isLegacy) {
    secrets.gateway = await watch<Secret>(kinds.Secret, gatewaySecretId.metadata, (secret, { previous }) => {
      observeAuthority();
      const trust = (of: Secret): unknown => [of.data?.['ca.crt'], bundledAtOf(of)];
      if (differs(trust, secret, previous)) notifyFleet('the CA bundle changed');
    });
  }
  secrets.root = await watch<Secret>(kinds.Secret, rootSecretId.metadata, (secret, { previous }) => {
    observeAuthority();
    if (isLegacy && differs(({ data }) => data?.['tls.crt'], secret, previous)) notifyFleet('the CA changed');
  });
  observeAuthority();

  const observers: Omit<WatchOptions<Watcher>, 'signal'> = {
    namespace: deps.namespace,
    changed: (watcher) =>
      notifier.observe(watcherRefOf(watcher), watcher, watcherInputs(watcher, deps.contract)),
    deleted(watcher) {
      notifier.forget(watcherRefOf(watcher));
      // A run may still be retrying, if someone else took the finalizer off.
      if (watcher.status?.state !== 'Ready' && watcher.status?.state !== 'Deleting') {
        notifier.notify(watcherRefOf(watcher), 'deleted');
      }
    },
  };
  await watch<Watcher>(kymaKinds.Watcher, observers, (watcher, { previous, deleted }) => {
    if (deleted || differs((of) => [of.spec, managerOf(of)], watcher, previous))
      notifyFleet('a Watcher changed');
  });

  const dated = (
    validityOf: (object: Dated) => Validity | undefined,
  ): Omit<WatchOptions<Dated>, 'signal'> => ({
    namespace: certificates.namespace,
    keep: (object) => ({
      ...idOf(object, object.metadata.name, certificates.namespace),
      validity: validityOf(object),
    }),
  });
  let issued = await watch<Dated>(kinds.Secret, dated(issuedByPawl), (secret, { deleted }) => {
    if (deleted || !secret.validity) notifyOwner(secret, "its watcher's certificate changed");
  });
  if (issuerApi) {
    const options = dated((certificate) => issuerApi.validityOf(certificate as Certificate, certificates));
    issued = await watch<Dated>(issuerApi.kind, options, (certificate, { previous, deleted }) => {
      if (deleted) notifyOwner(certificate, "its watcher's Certificate was deleted");
      const isAuthority = isLegacy && certificate.metadata.name === deps.authorityCertificateName;
      if (isAuthority && differs(({ validity }) => validity, certificate, previous))
        notifyFleet('the CA changed');
    });
  }

  function validities(): Map<string, Validity> {
    const entries = livingKymas().map(({ metadata: { name } }) => {
      return [name, issued.get(certificateNameOf(name))?.validity ?? {}] as const;
    });
    return new Map(entries);
  }

  return { servingSecret: isLegacy ? root : gateway, validities };
}
