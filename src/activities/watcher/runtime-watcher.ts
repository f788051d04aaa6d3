import { kymaKinds } from '../../operations/kyma/rules/names.js';
import type { Watcher } from '../../operations/kyma/rules/types.js';
import { describe, idOf, kinds } from '../../lib/kube/objects.js';
import { gatewaySecretId, webhookSecretName } from '../../operations/watcher/rules/names.js';
import {
  type WatcherRelease,
  watcherReleaseOf,
  withRelease,
} from '../../operations/watcher/rules/release.js';
import { runtimeObjectIds, runtimeObjects } from '../../operations/watcher/rules/runtime-objects.js';
import type { RotationScheme, RuntimeSettings } from '../../operations/watcher/rules/settings.js';
import { reportingSince } from '../../operations/watcher/rules/silence.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { listServed } from '../../lib/kube/client.js';
import { expiriesIn } from '../runner/expiry.js';
import type { Authority } from './authority.js';
import { certificateSecretId, type Issuer } from './issuer.js';
import { type AuthoritySecrets, isRootTrusted, signerOf, trustOf } from './trust.js';
import type { RuntimeWatcher, WatcherState } from './types.js';

interface RuntimeWatcherDeps {
  controlPlane: KubeClient;
  authority: Authority;
  issuer: Issuer;
  scheme: RotationScheme;
  /** Where Watchers are; undefined for all namespaces. */
  watcherNamespace: string | undefined;
  certificateNamespace: string;
  settings: RuntimeSettings;
  /** False while Lifecycle Manager rotates the CA, since it gives no Kyma a turn. */
  isGated(): Promise<boolean>;
}

export function assembleRuntimeWatcher(deps: RuntimeWatcherDeps): RuntimeWatcher {
  const { controlPlane, authority, issuer, scheme, settings } = deps;

  const offered = watcherReleaseOf(settings);
  const shapeOf = (release: WatcherRelease): RuntimeSettings =>
    release.version === offered.version ? settings : withRelease(settings, release);

  const listWatchers = (): Promise<Watcher[]> =>
    listServed(controlPlane, kymaKinds.Watcher, { namespace: deps.watcherNamespace });

  const mayReissue = async (secrets: AuthoritySecrets, kyma: KubeObject): Promise<boolean> =>
    authority.letsReissue(secrets, kyma) || !(await deps.isGated());

  async function inspector(): ReturnType<RuntimeWatcher['inspector']> {
    const [secrets, watchers] = await Promise.all([authority.read(), listWatchers()]);
    const trust = trustOf(secrets, scheme);

    function objectsFor(
      secret: Secret | undefined,
      shape: RuntimeSettings,
    ): Pick<WatcherState, 'objects' | 'waitingFor'> {
      const { 'tls.crt': certificate, 'tls.key': key } = secret?.data ?? {};
      if (!secret || !certificate || !key) return { waitingFor: "the watcher's certificate to be issued" };
      const source = scheme === 'legacy' ? secret : secrets.gateway;
      const bundle = source?.data?.['ca.crt'];
      if (!bundle) return { waitingFor: `ca.crt in ${describe(source ?? gatewaySecretId)}` };
      // A certificate from a CA that is newer than the bundle would be turned away at the gateway.
      if (!isRootTrusted(trust) && signerOf(secret, trust) === 'root') {
        return { waitingFor: `the new CA to be added to ${describe(gatewaySecretId)}` };
      }
      const data = { 'tls.crt': certificate, 'tls.key': key, 'ca.crt': bundle };
      return {
        objects: runtimeObjects({ data, version: secret.metadata.resourceVersion ?? '' }, watchers, shape),
      };
    }

    return async (kyma, release = offered) => {
      const { secret, ...assessment } = await issuer.assess(kyma, trust);
      const rotate = assessment.rotate && (await mayReissue(secrets, kyma));
      return { ...assessment, rotate, ...objectsFor(secret, shapeOf(release)) };
    };
  }

  return {
    contract: settings.contract,
    release: offered,
    inspector,
    inspect: async (kyma, release) => (await inspector())(kyma, release),
    issueCertificate: (kyma) => issuer.issue(kyma),
    checkCaRotation: async (kyma) => ({
      renewalRequested:
        (await mayReissue(await authority.read(), kyma)) && (await issuer.followAuthority(kyma)),
    }),
    removeCertificate: (kymaName) => issuer.remove(kymaName),
    issuedExpiry: async (kymaName) =>
      expiriesIn(await controlPlane.get<Secret>(certificateSecretId(kymaName, deps.certificateNamespace))),
    deliveredExpiry: async (runtime) =>
      expiriesIn(await runtime.get<Secret>(idOf(kinds.Secret, webhookSecretName, settings.syncNamespace))),
    reportingSince: async () => reportingSince(await listWatchers()),
    runtimeObjectIds: () => runtimeObjectIds(settings),
  };
}
