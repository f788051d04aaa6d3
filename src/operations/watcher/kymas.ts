import { annotations, kymaKinds, labels } from '../kyma/rules/names.js';
import { isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef } from '../../engine/operation.js';
import { isFlaggedSilent, silenceKeys } from './rules/silence.js';
import type { KubeClient, KubeObject, Watched } from '../../lib/kube/types.js';
import type { Logger } from '../../lib/log.js';
import type { Dispatcher } from '../../engine/dispatcher/types.js';

export interface WatchDeps {
  controlPlane: KubeClient;
  /** Where Kymas and Watchers are; undefined for all namespaces. */
  namespace: string | undefined;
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

const only = (record: Record<string, string> | undefined, ...keys: string[]): Record<string, string> =>
  Object.fromEntries(Object.entries(record ?? {}).filter(([key]) => keys.includes(key)));

/** Every Kyma, cut down to what tells it from the others and whether its watcher is silent. */
export async function watchKymaIdentities({
  controlPlane,
  namespace,
  signal,
  log,
}: WatchDeps): Promise<Watched<KubeObject>> {
  const kymas = controlPlane.watch(kymaKinds.Kyma, {
    namespace,
    signal,
    metadataOnly: true,
    keep: ({ metadata }) => ({
      ...kymaKinds.Kyma,
      metadata: {
        name: metadata.name,
        namespace: metadata.namespace,
        deletionTimestamp: metadata.deletionTimestamp,
        labels: only(metadata.labels, labels.runtimeId, labels.skip),
        annotations: only(metadata.annotations, annotations.domain, silenceKeys.silentSince),
      },
    }),
    failed: logWatchFailure(log, 'Kyma'),
  });
  await kymas.synced;
  return kymas;
}

/** The Kymas that are not being deleted. */
export interface KymaSignaller {
  names(): string[];
  /** The names of those whose watcher has gone silent. */
  silent(): string[];
  notify(name: string | undefined, reason: string): void;
  /** Reaches at most ten Kymas a second, so that other work is not queued behind a whole fleet. */
  notifyAll(reason: string, among?: (kyma: KubeObject) => boolean): void;
}

const fanOutGapMs = 100;

export function signallerOf(
  kymas: Pick<Watched<KubeObject>, 'all'>,
  dispatcher: Pick<Dispatcher, 'notify'>,
): KymaSignaller {
  const living = (): KubeObject[] => kymas.all().filter((kyma) => !isDeleting(kyma));
  const tell = (chosen: KubeObject[], reason: string, fleetWide = false): void =>
    chosen.forEach((kyma, index) =>
      dispatcher.notify(kymaRefOf(kyma), reason, { delayMs: index * fanOutGapMs, fleetWide }),
    );
  return {
    names: () => living().map(({ metadata }) => metadata.name),
    silent: () =>
      living()
        .filter(isFlaggedSilent)
        .map(({ metadata }) => metadata.name),
    notify: (name, reason) =>
      tell(
        living().filter(({ metadata }) => metadata.name === name),
        reason,
      ),
    notifyAll: (reason, among = () => true) => tell(living().filter(among), reason, true),
  };
}
