// Empties a rollout's outbox. This has a run of its own, so that a dead webhook holds up nothing else.
import { Context } from '@temporalio/activity';
import type { OperationHandler } from '../../engine/handler.js';
import { type ObjectRef, type Plan, workflowIdOf } from '../../engine/operation.js';
import { digestOf } from '../../lib/digest.js';
import { messageOf } from '../../lib/errors.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { bodyOf, delivered, webhookOf } from '../../operations/rollout/rules/notifications.js';
import {
  type Outbox,
  recordIdOf,
  type Rollout,
  refOfTrack,
  trackOfRef,
} from '../../operations/rollout/rules/types.js';
import type { EventRecorder } from '../runner/events.js';
import { post, readAddress } from './webhook.js';

export interface NotificationActivities {
  /** Sends the oldest notification, and returns how many are left. It leaves the outbox only once it is taken. */
  sendNotification(ref: ObjectRef): Promise<number>;
}

interface NotificationDeps {
  controlPlane: KubeClient;
  events: EventRecorder;
}

export function createNotifications({ controlPlane, events }: NotificationDeps): {
  handler: OperationHandler;
  activities: NotificationActivities;
} {
  const read = (ref: ObjectRef): Promise<Rollout | undefined> =>
    controlPlane.get<Rollout>(recordIdOf(trackOfRef(ref)));

  const editOutbox = (ref: ObjectRef, edit: (outbox: Outbox) => Outbox | undefined): Promise<number> =>
    retryOnConflict(async () => {
      const record = await read(ref);
      if (!record?.status?.outbox) return 0;
      const outbox = edit(record.status.outbox);
      if (digestOf([outbox]) !== digestOf([record.status.outbox]))
        await controlPlane.replace({ ...record, status: { ...record.status, outbox } }, { manager: 'pawl' });
      return outbox?.pending.length ?? 0;
    });

  async function sendNotification(ref: ObjectRef): Promise<number> {
    const record = await read(ref);
    if (!record?.status?.outbox) return 0;
    const { pending, dropped } = record.status.outbox;
    const [[next], webhook] = [pending, webhookOf(record.status)];
    // The policy no longer names a webhook.
    if (!next || !webhook) return editOutbox(ref, () => undefined);
    const { cancellationSignal } = Context.current();
    try {
      const address = await readAddress(controlPlane, ref.namespace, webhook);
      await post(address, bodyOf(trackOfRef(ref), next, dropped), cancellationSignal);
    } catch (error) {
      cancellationSignal.throwIfAborted();
      await editOutbox(ref, (outbox) => ({ ...outbox, error: messageOf(error) }));
      await events.warning(record, 'NotificationFailed', error, { reporter: 'pawl', noteLength: 1024 });
      throw error;
    }
    return editOutbox(ref, (outbox) => delivered(outbox, next.id, dropped));
  }

  const planOf = (ref: ObjectRef): Plan => ({
    operation: 'Notify',
    inputs: '',
    links: [{ label: 'Rollout', workflowId: workflowIdOf(refOfTrack(trackOfRef(ref))) }],
  });

  return {
    activities: { sendNotification },
    handler: {
      home: controlPlane,
      runsInFreeze: true,
      // The record's marks are those of the rollout's own run.
      read: () => Promise.resolve(undefined),
      plan: (ref) => Promise.resolve(planOf(ref)),
      report: () => Promise.resolve(),
    },
  };
}
