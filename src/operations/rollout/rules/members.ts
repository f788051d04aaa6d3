// Finds the clusters that take part in a rollout, and what the control plane knows about each.
import type { Unready } from '../../../lib/kube/health/types.js';
import { installedRevision } from '../../kyma/rules/installed.js';
import { recordOf } from '../../kyma/rules/inventory.js';
import { isMandatory, isUnmanaged, recoveredAnnotation } from '../../kyma/rules/manifest.js';
import { type ModulePin, modulePinOf } from '../../kyma/rules/module-pins.js';
import { labels } from '../../kyma/rules/names.js';
import { reportedRestOf } from '../../kyma/rules/rest.js';
import { namedRevision } from '../../kyma/rules/revision.js';
import { partAnnotation } from '../../kyma/rules/runtime-objects.js';
import type { Kyma, Manifest, ModuleStatus, State } from '../../kyma/rules/types.js';
import { convergedOf } from '../../../engine/annotations.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { deliveredWatcher } from '../../watcher/rules/release.js';
import { type Admission, belongsTo, lastAdmission } from './admission.js';
import { channelOf } from './gate.js';
import { isEstablished } from './permit.js';
import { isWatcher, mandatoryChannel, type RolloutStatus, type Track } from './types.js';

/** What was read from the runtime itself. */
export interface HealthCheck {
  unreachable?: string;
  unready?: Unready;
  /** The default CR's message, if its state is Error. */
  resourceError?: string;
  /** A version that the runtime runs but its Manifest has no record of, as after a restore. */
  forgotten?: string;
}

export interface Member {
  /** `<namespace>/<name>` of the Kyma. */
  cluster: string;
  kyma: Kyma;
  /** Absent for the watcher, and for a mandatory module that is not installed yet. */
  manifest?: Manifest;
  entry?: ModuleStatus;
  /** `running` is the revision whose writes have begun, `named` the desired one. Each is empty if none. */
  running: string;
  named: string;
  /** Every object of the running revision has been applied. */
  applied: boolean;
  /** When the running revision's writes began, in epoch milliseconds. */
  since?: number;
  state?: State;
  /** The control plane had lost track of the cluster, and learned from its runtime what it runs. */
  recovered?: boolean;
  pin?: ModulePin;
  /** The cluster's admission to this rollout, not to an earlier one. */
  admission?: Admission;
  healthCheck?: HealthCheck;
}

type Facts = Omit<Member, 'cluster' | 'kyma' | 'admission'>;

const clusterOf = ({ metadata }: Kyma): string => `${metadata.namespace}/${metadata.name}`;

/** Whether a Manifest is on the track. Its labels lag when a module becomes or stops being mandatory. */
function isOn({ channel }: Track, manifest: Manifest, entry?: ModuleStatus): boolean {
  if (channel === mandatoryChannel) return true;
  return (isMandatory(manifest) ? entry?.channel : channelOf(manifest)) === channel;
}

function moduleFacts(track: Track, kyma: Kyma, manifest: Manifest): Facts | undefined {
  const entry = kyma.status?.modules?.find(({ name }) => name === track.module);
  if (isDeleting(manifest) || isUnmanaged(manifest) || !isOn(track, manifest, entry)) return undefined;
  const { annotations, creationTimestamp = '' } = manifest.metadata;
  const [record, named] = [recordOf(manifest), namedRevision(manifest)];
  return {
    ...{ manifest, entry, named, running: installedRevision(manifest, entry) ?? named },
    // Lifecycle Manager's Manifests have no record.
    applied: !record || !!record.applied,
    since: record?.since ?? Date.parse(creationTimestamp),
    state: manifest.status?.state,
    recovered: !!annotations?.[recoveredAnnotation],
    pin: modulePinOf(kyma, track.module),
  };
}

function watcherFacts(kyma: Kyma, admission?: Admission, status?: RolloutStatus): Facts | undefined {
  const condition = kyma.status?.conditions?.find(({ type }) => type === 'SKRWebhook');
  const installed = condition?.status === 'True' || kyma.metadata.annotations?.[partAnnotation('watcher')];
  // A Kyma records its watcher version only on its next run. Until then it still has the previous one.
  const { version = installed && status?.previous, since, recovered } = deliveredWatcher(kyma) ?? {};
  if (!condition || !version) return undefined;
  // The condition stays True at the start of an update, so an admitted Kyma must also have converged.
  const ready = condition.status === 'True' && (!admission || !!convergedOf(kyma));
  return {
    running: version,
    named: version,
    applied: true,
    since,
    recovered,
    state: ready ? 'Ready' : 'Processing',
  };
}

/** The Kymas that have the module from this channel, or must get it. `manifests` are the module's. */
export function membersOf(
  track: Track,
  kymas: Kyma[],
  manifests: Manifest[],
  status?: RolloutStatus,
): Member[] {
  const owned = new Map<string, Manifest[]>();
  for (const manifest of manifests) {
    const cluster = `${manifest.metadata.namespace}/${manifest.metadata.labels?.[labels.kymaName]}`;
    owned.set(cluster, [...(owned.get(cluster) ?? []), manifest]);
  }
  const factsOf = (kyma: Kyma, admission?: Admission): Facts | undefined => {
    if (isWatcher(track)) return watcherFacts(kyma, admission, status);
    const own = owned.get(clusterOf(kyma));
    if (own) return own.map((manifest) => moduleFacts(track, kyma, manifest)).find(Boolean);
    // A new cluster installs the last good revision by itself, so it is not a member.
    const lacks =
      track.channel === mandatoryChannel && (!status?.lastGood || isEstablished(kyma) || admission);
    return lacks ? { running: '', named: '', applied: false } : undefined;
  };
  return kymas.flatMap((kyma) => {
    const last = status && lastAdmission(kyma, track.module);
    const admission = status && belongsTo(last, track, status) ? last : undefined;
    const facts =
      isDeleting(kyma) || reportedRestOf(kyma) === 'ShootDeleted' ? undefined : factsOf(kyma, admission);
    return facts ? { cluster: clusterOf(kyma), kyma, admission, ...facts } : [];
  });
}

export const isApplied = ({ running, named, applied }: Member, revision: string): boolean =>
  running === revision && named === revision && applied;
