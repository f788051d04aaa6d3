import { Context } from '@temporalio/activity';
import type { ObjectRef } from '../../engine/operation.js';
import { admissionKey } from '../../operations/rollout/rules/admission.js';
import { pageAdviceFor } from '../../operations/rollout/rules/advice.js';
import { type RolloutInputs, inputsFor, type Supply } from '../../operations/rollout/rules/inputs.js';
import { withNotifications } from '../../operations/rollout/rules/notifications.js';
import type { Position } from '../../operations/rollout/rules/plan.js';
import { isOpen, isRollback } from '../../operations/rollout/rules/states.js';
import {
  recordIdOf,
  type Rollout,
  type RolloutStatus,
  trackOfRef,
} from '../../operations/rollout/rules/types.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent, isConflict } from '../../lib/kube/errors.js';
import { mapLimited } from '../../lib/concurrency.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import { signalChanged } from '../../engine/temporal/signal.js';
import type { KymaDeps } from '../kyma/deps.js';
import { refOf } from '../kyma/report.js';
import { assertStillOwner } from '../runner/ownership.js';
import { measurer } from './checks.js';
import { FleetReader } from './fleet.js';
import type { FleetWatches } from './fleet-watches.js';
import { kymasIn, manifestsOf } from './fleet-snapshot.js';
import { ordersReadTo } from './signals.js';
import { survey, type Survey } from './survey.js';

const asPawl = { manager: 'pawl' };

export async function readSupply({ store, settings }: KymaDeps): Promise<Supply> {
  const [catalog, gate] = await Promise.all([store.catalog(), store.gate()]);
  return { catalog, gate, watcher: settings.watcher };
}

export const readInputs = async (deps: KymaDeps, ref: ObjectRef): Promise<RolloutInputs> =>
  inputsFor(trackOfRef(ref), await readSupply(deps));

export const shapeOf = (status: RolloutStatus | undefined, { rule }: RolloutInputs): string =>
  digestOf([
    status && [status.startedAt, status.lastGood, isRollback(status.state), status.state === 'Aborted'],
    rule && 'policy' in rule && rule.policy.waves.map(({ name }) => name),
  ]);

/** An older CRD drops these, and then a deleted policy would release the rollout, or a check fail uncounted. */
const essentialsOf = (status: RolloutStatus | undefined): string =>
  digestOf([
    !!status?.policy,
    !!status?.outbox,
    status?.waitsFor,
    status?.waves.map(({ checks }) => !!checks),
  ]);

/** Conditional on the record that was read, so that an order given meanwhile is never overwritten. */
async function writeRecord(
  deps: KymaDeps,
  { track, record }: RolloutInputs,
  next: RolloutStatus,
): Promise<Rollout> {
  if (record && digestOf(next) === digestOf(record.status)) return record;
  const status = withNotifications(record?.status, next, new Date().toISOString());
  const { metadata, ...kind } = recordIdOf(track);
  const first = {
    ...{ ...kind, metadata: { ...metadata, annotations: ordersReadTo(0) } },
    spec: { module: track.module, channel: track.channel },
  };
  const written = await (record
    ? deps.controlPlane.replace<Rollout>({ ...record, status }, asPawl)
    : deps.controlPlane.create<Rollout>({ ...first, status }, asPawl));
  if (essentialsOf(status) !== essentialsOf(written.status))
    throw new PawlError('Rejected', 'the CRD of Rollouts is out of date: run "pawl install"');
  if (status.state === record?.status?.state && status.target === record.status.target) return written;
  const tell = status.state === 'Halted' ? 'warning' : 'normal';
  await deps.events[tell](written, `Rollout${status.state}`, status.message, {
    reporter: 'pawl',
    noteLength: 1024,
  });
  return written;
}

async function reachClusters(
  { controlPlane }: KymaDeps,
  { track }: RolloutInputs,
  found: Survey,
): Promise<void> {
  await mapLimited(found.admissions ?? [], 8, ({ member: { kyma }, admission }) => {
    const annotations = { [admissionKey(track.module)]: JSON.stringify(admission) };
    // A Kyma that has changed since it was read is judged again in the next round.
    const patch = { metadata: { resourceVersion: kyma.metadata.resourceVersion, annotations } };
    return controlPlane
      .patch(kyma, patch, asPawl)
      .catch((error: unknown) => isConflict(error) || ignoreAbsent(error));
  });
  const { client, info } = Context.current();
  await mapLimited(found.relapsed ?? [], 8, ({ kyma }) =>
    signalChanged(client, info.taskQueue, refOf(kyma), `${track.module} is no longer Ready`),
  );
}

const milestonesOf = (status: RolloutStatus | undefined): string =>
  digestOf(
    status && [status.state, status.startedAt, status.awaiting, status.waves.map(({ passedAt }) => passedAt)],
  );

/**
 * Most rounds only count and fill free slots, and for those the watches are enough: if they lag, they choose
 * the clusters that the last round chose. To begin, pass a wave, halt or end, a round lists the fleet.
 */
async function surveyRound(
  deps: KymaDeps,
  watches: FleetWatches,
  rollout: RolloutInputs,
  retried?: boolean,
): Promise<Survey> {
  const { offer, record } = rollout;
  const fleet = new FleetReader(deps);
  if (!offer) return survey(deps, rollout, fleet);
  const { scope } = deps.settings;
  const [kymaQuery, manifestQuery] = [kymasIn(scope), manifestsOf(offer, scope)];
  const [kymas, manifests] = [watches.seen(kymaQuery), manifestQuery ? watches.seen(manifestQuery) : []];
  const measure = measurer(deps.controlPlane, offer.namespace, Context.current().cancellationSignal);
  const quick =
    kymas &&
    manifests &&
    (await survey(deps, rollout, fleet, { retried, measure, snapshot: { kymas, manifests } }));
  const routine = quick?.busy && milestonesOf(quick.status) === milestonesOf(record?.status);
  const found = quick && routine ? quick : await survey(deps, rollout, fleet, { retried, measure });
  if (found.busy) {
    watches.follow(kymaQuery);
    if (manifestQuery) watches.follow(manifestQuery);
  }
  return found;
}

/** One round. The record and the Kymas' admissions are all of its state. */
export const advanceRollout = (
  deps: KymaDeps,
  watches: FleetWatches,
  ref: ObjectRef,
  retried?: boolean,
): Promise<Position> =>
  retryOnConflict(async () => {
    const rollout = await readInputs(deps, ref);
    const found = await surveyRound(deps, watches, rollout, retried);
    const { status, admissions = [], problem } = found;
    const busy = !!found.busy || admissions.length > 0;
    await assertStillOwner();
    const record = status && (await writeRecord(deps, rollout, status));
    await reachClusters(deps, rollout, found);
    return {
      shape: shapeOf(status, rollout),
      passed: status?.waves.filter(({ passedAt }) => passedAt).map(({ name }) => name) ?? [],
      over: !problem && !busy && !(status && rollout.offer && isOpen(status)),
      busy,
      moved: admissions.length > 0,
      message: found.waitingFor ?? status?.message ?? '',
      dueAt: status?.dueAt,
      problem,
      advice: record?.status && pageAdviceFor(record, record.status, problem),
    };
  });
