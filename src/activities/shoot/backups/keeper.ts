// The leader's loop over its shoots. It takes scheduled and requested snapshots beside the workflows, so that
// they go on while a shoot is held or failed, and asks for an operation when something has been lost.
import pLimit from 'p-limit';
import type { Registry } from 'prom-client';
import { workflowIdOf } from '../../../engine/operation.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { holds, isDeleting, kinds } from '../../../lib/kube/objects.js';
import { derivedGauge, type Sample } from '../../../lib/metrics.js';
import { sleepUnlessAborted } from '../../../lib/timing.js';
import { persisted } from '../../../operations/shoot/rules/backups/loss.js';
import { openRequestOf, orderOf } from '../../../operations/shoot/rules/backups/orders.js';
import { backupFact } from '../../../operations/shoot/rules/backups/condition.js';
import {
  isSnapshotDue,
  lastSnapshotOf,
  whyNoSnapshot,
} from '../../../operations/shoot/rules/backups/schedule.js';
import { storeSpecOf } from '../../../operations/shoot/rules/backups/store.js';
import type { Snapshot, SnapshotReason } from '../../../operations/shoot/rules/backups/types.js';
import { hasReplaceableMember } from '../../../operations/shoot/rules/control-plane/etcd-members.js';
import { hasData } from '../../../operations/shoot/rules/record.js';
import { requestsAnnotation, requestsOf, withAnnotations } from '../../../operations/shoot/rules/requests.js';
import { gardenKinds, type Seed, type Shoot } from '../../../operations/shoot/rules/types.js';
import { shootNamesOf } from '../cluster.js';
import { findRolledOutContext } from '../context.js';
import type { ShootDependencies } from '../dependencies.js';
import { readPods } from '../seed/workloads.js';
import { editShoot, findShoot, refOf } from '../store.js';
import { hasLostVolume } from './ensure.js';
import { editBackup } from './status.js';
import { takeSnapshot } from './take.js';

const snapshotsAtOnce = 3;
const retryMs = 60_000;

async function take(deps: ShootDependencies, live: Shoot, reason: SnapshotReason): Promise<Snapshot> {
  const problem = whyNoSnapshot(live);
  const context = problem ? undefined : await findRolledOutContext(deps, live);
  if (!context) throw new PawlError('Refused', problem ?? 'the shoot has no control plane in the seed');
  return takeSnapshot(deps, { ref: refOf(live), live, shoot: context.description }, reason);
}

async function answer(deps: ShootDependencies, live: Shoot, token: string): Promise<void> {
  try {
    const { id } = await take(deps, live, 'requested');
    await editBackup(deps, refOf(live), { request: { token, snapshot: id } });
  } catch (error) {
    await editBackup(deps, refOf(live), { request: { token, error: messageOf(error) } });
    throw error;
  }
}

const isIdle = (shoot: Shoot): boolean =>
  shoot.status?.lastOperation?.state === 'Succeeded' &&
  shoot.status.lastOperation.type !== 'Migrate' &&
  requestsOf(shoot).length === 0 &&
  !isDeleting(shoot);

/** Only an operation restores anything, and it looks again for itself. */
async function noticeLosses(deps: ShootDependencies, shoots: Shoot[]): Promise<void> {
  if (shoots.length === 0) return;
  const secrets = await deps.seed.list(kinds.Secret, { labels: persisted, metadataOnly: true });
  const present = new Set(secrets.map(({ metadata }) => `${metadata.namespace}/${metadata.name}`));
  for (const shoot of shoots) {
    const place = shootNamesOf(shoot);
    const needed =
      orderOf(shoot) ||
      Object.keys(shoot.status?.backup?.keys ?? {}).some(
        (name) => !present.has(`${place.technicalId}/${name}`),
      ) ||
      (!holds(shoot, 'ControlPlaneHealthy') &&
        ((await hasLostVolume(deps, place)) ||
          hasReplaceableMember(await readPods(deps.seed, place, 'etcd-main'))));
    if (!needed) continue;
    await editShoot(deps.garden, refOf(shoot), (live) =>
      live.metadata.resourceVersion === shoot.metadata.resourceVersion
        ? withAnnotations(live, requestsAnnotation(['reconcile']))
        : live,
    );
  }
}

function exportMetrics(
  metrics: Registry,
  deps: ShootDependencies,
  shoots: () => Shoot[],
  seed: () => Seed | undefined,
): void {
  const perShoot = (name: string, help: string, valueOf: (shoot: Shoot) => number | undefined): unknown =>
    derivedGauge(metrics, name, help, ['object'], () =>
      shoots().flatMap((shoot): Sample[] => {
        const [value, { namespace, name }] = [valueOf(shoot), shoot.metadata];
        return value === undefined
          ? []
          : [[{ object: workflowIdOf({ kind: 'shoot', namespace, name }) }, value]];
      }),
    );
  perShoot(
    'pawl_shoot_backup_ready',
    "0 while a shoot's backups are missing, failing or overdue.",
    (shoot) => {
      const own = seed();
      return own && Number(backupFact(shoot, own, deps.settings.backups, new Date()).status === 'True');
    },
  );
  perShoot(
    'pawl_shoot_last_snapshot_timestamp_seconds',
    "When a shoot's last snapshot was taken.",
    (shoot) => {
      const last = lastSnapshotOf(shoot);
      return last && Date.parse(last.takenAt) / 1000;
    },
  );
}

export function keepBackups(deps: ShootDependencies, metrics: Registry, signal: AbortSignal): void {
  const { garden, settings, log } = deps;
  const inTurn = pLimit(snapshotsAtOnce);
  const busy = new Set<string>();
  const failedAt = new Map<string, number>();
  const isOurs = ({ status }: Shoot): boolean => status?.seedName === settings.seedName;

  function isDue(shoot: Shoot): boolean {
    const sinceFailure = Date.now() - (failedAt.get(refOf(shoot).uid) ?? 0);
    if (sinceFailure < Math.min(retryMs, settings.backups.intervalMs)) return false;
    return !!storeSpecOf(seed()) && isSnapshotDue(shoot, settings.backups, new Date());
  }

  /** Reads the Shoot again, because the watch may lag and its turn may have been long in coming. */
  async function serve(seen: Shoot): Promise<void> {
    const live = await findShoot(garden, refOf(seen));
    if (!live || !isOurs(live)) return;
    const token = openRequestOf(live);
    if (token) await answer(deps, live, token);
    else if (isDue(live)) await take(deps, live, 'scheduled');
  }

  function consider(shoot: Shoot): void {
    const { uid, namespace, name } = refOf(shoot);
    if (busy.has(uid) || !isOurs(shoot) || !(openRequestOf(shoot) || isDue(shoot))) return;
    busy.add(uid);
    void inTurn(() => serve(shoot))
      .catch((error: unknown) => {
        failedAt.set(uid, Date.now());
        log.warn({ shoot: `${namespace}/${name}`, error: messageOf(error) }, 'could not take a snapshot');
      })
      .finally(() => busy.delete(uid));
  }

  const seeds = garden.watch<Seed>(gardenKinds.Seed, { signal, name: settings.seedName });
  const seed = (): Seed | undefined => seeds.get(settings.seedName);
  const shoots = garden.watch<Shoot>(gardenKinds.Shoot, {
    signal,
    changed: consider,
    deleted: (shoot) => void failedAt.delete(refOf(shoot).uid),
  });
  const ours = (): Shoot[] => shoots.all().filter((shoot) => isOurs(shoot) && hasData(shoot));
  exportMetrics(metrics, deps, ours, seed);

  void (async () => {
    while (!signal.aborted) {
      await sleepUnlessAborted(Math.min(settings.healthIntervalMs, settings.backups.intervalMs), signal);
      if (signal.aborted) return;
      shoots.all().forEach(consider);
      await noticeLosses(deps, ours().filter(isIdle)).catch((error: unknown) =>
        log.warn({ error: messageOf(error) }, 'could not look for lost volumes and keys'),
      );
    }
  })();
}
