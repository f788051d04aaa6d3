import { isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { isFlaggedSilent } from './rules/silence.js';
import type { KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';
import type { WatchCache } from '../../engine/cache/watch-cache.js';
import { reportedRestOf } from '../kyma/rules/rest.js';
import { kymaSourceOf } from '../kyma/sources.js';

export interface WatchDeps {
  controlPlane: KubeClient;
  cache: WatchCache;
  /** Where Kymas and Watchers are; undefined for all namespaces. */
  namespace: string | undefined;
  shard: string;
  signal: AbortSignal;
  log: Logger;
}

export const kymaRefOf = ({ metadata: { namespace = '', name } }: KubeObject): ObjectRef => ({
  kind: 'kyma',
  namespace,
  name,
});

export const logWatchFailure =
  (log: Logger, kind: string) =>
  (error: Error): void =>
    log.warn({ kind, error: error.message }, 'a watch failed and is starting again');

/** Resolves once every Kyma has been seen. */
export async function watchKymas({ cache, namespace, shard, log }: WatchDeps): Promise<Watched<KubeObject>> {
  const kymas = cache.watch(kymaSourceOf({ scope: namespace, shard }), {
    failed: logWatchFailure(log, 'Kyma'),
  });
  await kymas.synced;
  return kymas;
}

/** The Kymas that are not being deleted. */
export interface KymaSignaller {
  /** Leaves out those that rest, since no run renews their certificates or hears their watchers. */
  names(): string[];
  /** The names of those whose watcher has gone silent. */
  silent(): string[];
  notify(name: string | undefined, reason: string): void;
  notifyAll(reason: string, among?: (kyma: KubeObject) => boolean): void;
}

export function signallerOf(
  kymas: { all(): KubeObject[]; named(name: string): KubeObject[] },
  dispatcher: Pick<Dispatcher, 'notify'>,
): KymaSignaller {
  const living = (among = kymas.all()): KubeObject[] => among.filter((kyma) => !isDeleting(kyma));
  // An issuer renews the whole fleet's certificates at about the same time, so even one Kyma's signal is paced.
  const tell = (chosen: KubeObject[], reason: string): void =>
    chosen.forEach((kyma) => dispatcher.notify(kymaRefOf(kyma), reason, { fleetWide: true }));
  const awake = (): KubeObject[] => living().filter((kyma) => !reportedRestOf(kyma));
  return {
    names: () => awake().map(({ metadata }) => metadata.name),
    silent: () =>
      awake()
        .filter(isFlaggedSilent)
        .map(({ metadata }) => metadata.name),
    notify: (name, reason) => tell(living(kymas.named(name ?? '')), reason),
    notifyAll: (reason, among = () => true) => tell(living().filter(among), reason),
  };
}
