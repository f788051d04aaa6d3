// What starts the `watcher` and `ca` operations, and tells Kymas that their watcher needs attention.
import { kymaKinds, managers } from '../kyma/rules/names.js';
import type { Watcher } from '../kyma/rules/types.js';
import { idOf, kinds, secretText } from '../../lib/kube/objects.js';
import { authorityInputs } from './rules/authority.js';
import type { Certificate, IssuerApi, Validity } from './rules/certificates.js';
import {
  authorityRef,
  certificateNameOf,
  gatewaySecretId,
  kymaNameOfCertificate,
  rootSecretId,
} from './rules/names.js';
import { bundledAtOf, issuedByPawl } from './rules/renewal.js';
import { kymaKeyOf, rotationRecordOf, turnCame } from './rules/rotation-record.js';
import { watcherInputs, watcherRefOf } from './rules/route.js';
import type { AuthoritySettings, CertificateSettings, Contract } from './rules/settings.js';
import { managerOf } from './rules/webhooks.js';
import type { Kind, KubeObject, Secret, Watched, WatchOptions } from '../../lib/kube/types.js';
import { describeCertificate } from '../../lib/pki/index.js';
import { digestOf } from '../../lib/digest.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';
import { signallerOf, logWatchFailure, watchKymas, type KymaSignaller, type WatchDeps } from './kymas.js';
import { kymaSourceOf } from '../kyma/sources.js';

interface WatcherWatchDeps extends WatchDeps {
  dispatcher: Dispatcher;
  contract: Contract;
  authority: AuthoritySettings;
  certificates: CertificateSettings;
  /** Undefined for the built-in issuer. */
  issuerApi: IssuerApi | undefined;
  authorityCertificateName: string;
}

/** What the watches know, for the metrics. */
export interface WatcherView {
  /** The Secret that the gateway serves with. */
  servingSecret(): Secret | undefined;
  /** By the name of the Kyma. */
  validities(): Map<string, Validity>;
  /** The names of the Kymas whose watcher has gone silent. */
  silent(): string[];
}

type Options<T> = Omit<WatchOptions<T>, 'signal'>;

/** `after` hears of changes only: what the first list holds is the sweep's to compare. */
async function watch<T extends KubeObject>(
  { controlPlane, signal, log }: WatchDeps,
  kind: Kind,
  options: Options<T>,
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
    deleted(object, previous) {
      options.deleted?.(object, previous);
      after(object, { previous: object, deleted: true });
    },
    failed: logWatchFailure(log, kind.kind),
  });
  // A kind that is not served yet must not hold the starter up; the Kymas will say what is missing.
  if (await controlPlane.discover(kind)) await watched.synced;
  listed = true;
  return watched;
}

const differs = <T>(aspect: (object: T) => unknown, object: T, previous: T | undefined): boolean =>
  !previous || digestOf(aspect(object)) !== digestOf(aspect(previous));

/** Whoever changes a field becomes its manager. */
const isOwnSwitch = (gateway: Secret, previous: Secret | undefined): boolean =>
  differs(({ data }) => data?.['tls.crt'], gateway, previous) &&
  !!gateway.metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager === managers.lifecycle && 'f:tls.crt' in Object(fieldsV1?.['f:data']),
  );

async function watchAuthority(
  deps: WatcherWatchDeps,
  fleet: KymaSignaller,
): Promise<WatcherView['servingSecret']> {
  const { dispatcher, authority } = deps;
  const isLegacy = authority.scheme === 'legacy';
  const watches: { root?: Watched<Secret>; gateway?: Watched<Secret> } = {};
  const root = (): Secret | undefined => watches.root?.all()[0];
  const gateway = (): Secret | undefined => watches.gateway?.all()[0];

  function observe(ownWrite = false): void {
    if (deps.shard) return;
    const secret = root();
    const inputs = authorityInputs(secret, gateway(), authority);
    if (secret) return dispatcher.observe(authorityRef, secret, inputs, { ownWrite });
    dispatcher.forget(authorityRef);
    if (authority.builtin) dispatcher.notify(authorityRef, 'there is no CA');
  }

  if (!isLegacy) {
    const trust = (secret: Secret): unknown => [secret.data?.['ca.crt'], bundledAtOf(secret)];
    watches.gateway = await watch<Secret>(
      deps,
      kinds.Secret,
      gatewaySecretId.metadata,
      (secret, { previous }) => {
        const trustChanged = differs(trust, secret, previous);
        observe(!trustChanged && isOwnSwitch(secret, previous));
        if (trustChanged) fleet.notifyAll('the CA bundle changed');
      },
    );
  }
  watches.root = await watch<Secret>(deps, kinds.Secret, rootSecretId.metadata, (secret, { previous }) => {
    observe();
    if (isLegacy && differs(({ data }) => data?.['tls.crt'], secret, previous))
      fleet.notifyAll('the CA changed');
    const [before, after] = [rotationRecordOf(previous), rotationRecordOf(secret)];
    fleet.notifyAll('its turn in the CA rotation', (kyma) => turnCame(before, after, kymaKeyOf(kyma)));
  });
  observe();
  return isLegacy ? root : gateway;
}

async function watchWatchers(deps: WatcherWatchDeps, fleet: KymaSignaller): Promise<void> {
  const { dispatcher, namespace, contract } = deps;
  const options: Options<Watcher> = {
    namespace,
    changed: (watcher) =>
      dispatcher.observe(watcherRefOf(watcher), watcher, watcherInputs(watcher, contract)),
    deleted(watcher) {
      dispatcher.forget(watcherRefOf(watcher));
      // If someone else took the finalizer off, a blocked run would wait for ever.
      if (watcher.status?.state === 'Error') dispatcher.notify(watcherRefOf(watcher), 'deleted');
    },
  };
  const entry = (watcher: Watcher): unknown => [watcher.spec, managerOf(watcher)];
  // Only the default shard runs the `watcher` operation.
  await watch(
    deps,
    kymaKinds.Watcher,
    deps.shard ? { namespace } : options,
    (watcher, { previous, deleted }) => {
      if (deleted || differs(entry, watcher, previous)) fleet.notifyAll('a Watcher changed');
    },
  );
}

/** A Certificate or its Secret, cut down to its dates. No key stays in the starter's memory. */
interface Dated extends KubeObject {
  validity?: Validity;
  isPawls?: boolean;
}

const bare = (object: KubeObject): KubeObject =>
  idOf(object, object.metadata.name, object.metadata.namespace);

/** For a Secret that the built-in issuer took over and has not had to replace yet. */
function validityIn(secret: Secret, { renewBeforeMs }: CertificateSettings): Validity | undefined {
  try {
    const { notBefore, notAfter } = describeCertificate(secretText(secret, 'tls.crt') ?? '');
    return { issuedAt: notBefore, renewAt: new Date(notAfter.getTime() - renewBeforeMs) };
  } catch {
    return undefined;
  }
}

/** Answers with the objects that know each certificate's dates: the Certificates, if there is an issuer. */
async function watchCertificates(deps: WatcherWatchDeps, fleet: KymaSignaller): Promise<Watched<Dated>> {
  const { certificates: settings, issuerApi } = deps;
  const { namespace } = settings;
  const tellOwner = ({ metadata }: KubeObject, reason: string): void =>
    fleet.notify(kymaNameOfCertificate(metadata.name), reason);

  function keepSecret(secret: Secret): Dated {
    if (issuerApi) return bare(secret);
    const noted = issuedByPawl(secret);
    return { ...bare(secret), isPawls: !!noted, validity: noted ?? validityIn(secret, settings) };
  }
  const secrets = await watch<Dated>(
    deps,
    kinds.Secret,
    { namespace, keep: keepSecret },
    (secret, { deleted }) => {
      if (deleted || !secret.isPawls) tellOwner(secret, "its watcher's certificate changed");
    },
  );
  if (!issuerApi) return secrets;

  const keep = (certificate: Certificate): Dated => ({
    ...bare(certificate),
    validity: issuerApi.validityOf(certificate, settings),
  });
  const authorityName = deps.authority.scheme === 'legacy' ? deps.authorityCertificateName : undefined;
  return watch<Dated>(deps, issuerApi.kind, { namespace, keep }, (certificate, { previous, deleted }) => {
    if (deleted) tellOwner(certificate, "its watcher's Certificate was deleted");
    if (
      certificate.metadata.name === authorityName &&
      differs(({ validity }) => validity, certificate, previous)
    ) {
      fleet.notifyAll('the CA changed');
    }
  });
}

/** Resolves once every watch has synced. */
export async function watchWatcherInputs(deps: WatcherWatchDeps): Promise<WatcherView> {
  const kymas = await watchKymas(deps);
  const named = deps.cache.index(
    kymaSourceOf({ scope: deps.namespace, shard: deps.shard }),
    ({ metadata }) => metadata.name,
  );
  const fleet = signallerOf({ all: () => kymas.all(), named }, deps.dispatcher);
  const [servingSecret, issued] = await Promise.all([
    watchAuthority(deps, fleet),
    watchCertificates(deps, fleet),
    watchWatchers(deps, fleet),
  ]);
  const validityOf = (name: string): Validity => issued.get(certificateNameOf(name))?.validity ?? {};
  return {
    servingSecret,
    silent: fleet.silent,
    validities: () => new Map(fleet.names().map((name) => [name, validityOf(name)])),
  };
}
