// What a policy's webhook is told. A notification enters the record's outbox in the write that it tells of.
import { randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { ObjectRef } from '../../../engine/operation.js';
import { clip } from '../../../lib/text.js';
import { isUnderWay } from './states.js';
import { type Notification, type Outbox, refOfTrack, type RolloutStatus, type Track } from './types.js';

export const notifySchema = z.strictObject({
  secretRef: z.strictObject({
    name: z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, "expected a Secret's name"),
    key: z
      .string()
      .regex(/^[\w.-]{1,253}$/, "expected a Secret's key")
      .default('address'),
  }),
});

/** Where the webhook's address is kept, by the record's copy of its policy. */
export const webhookOf = ({ policy }: RolloutStatus): { name: string; key: string } | undefined =>
  z.object({ notify: notifySchema }).safeParse(policy?.spec).data?.notify.secretRef;

export const notificationRefOf = (track: Track): ObjectRef => ({
  ...refOfTrack(track),
  kind: 'notification',
});

const pendingKept = 50;
const longestMessage = 1000;

type Event = Notification['event'];

function eventOf(status: RolloutStatus): Event | undefined {
  const { state, awaiting, previous, target } = status;
  if (state === 'Progressing') return awaiting && 'AwaitingApproval';
  if (state === 'Paused' || state === 'NoPolicy') return undefined;
  // A record that only takes note of what the fleet runs has released nothing.
  return state === 'Succeeded' && previous === target ? undefined : state;
}

const situationOf = (status: RolloutStatus): string =>
  [
    ...[status.startedAt, status.target, eventOf(status)],
    ...(status.state === 'Progressing' ? [status.wave, status.awaiting] : []),
  ].join();

function notification(event: Event, status: RolloutStatus, message: string, at: string): Notification {
  const { target: version, lastGood, wave, progress, lastOrder } = status;
  // The last order explains only a rollback, or an abort that it caused.
  const cause = { RollingBack: 'rollback', RolledBack: 'rollback', Aborted: 'abort' }[event as string];
  const order = lastOrder?.verb === cause ? lastOrder : undefined;
  const facts = { event, at, version, lastGood, wave, progress, by: order?.by, reason: order?.reason };
  return { id: randomUUID(), ...facts, message: clip(message, longestMessage) };
}

/** Returns `after`, with whatever the change from `before` has to tell in its outbox. */
export function withNotifications(
  before: RolloutStatus | undefined,
  after: RolloutStatus,
  at: string,
): RolloutStatus {
  if (!webhookOf(after)) return after;
  const event = eventOf(after);
  const news: Notification[] = [];
  if (before && before.target !== after.target && isUnderWay(before.state))
    news.push(notification('Superseded', before, `${after.target} has taken its place`, at));
  if (event && (before ? situationOf(before) !== situationOf(after) : event !== 'Succeeded'))
    news.push(notification(event, after, after.message, at));
  if (news.length === 0) return after;
  const all = [...(after.outbox?.pending ?? []), ...news];
  const dropped = (after.outbox?.dropped ?? 0) + Math.max(0, all.length - pendingKept) || undefined;
  return { ...after, outbox: { ...after.outbox, pending: all.slice(-pendingKept), dropped } };
}

/** The outbox once the webhook has taken a notification, and with it the count of those that were dropped. */
export function delivered(outbox: Outbox, id: string, told = 0): Outbox | undefined {
  const pending = outbox.pending.filter((each) => each.id !== id);
  const dropped = Math.max(0, (outbox.dropped ?? 0) - told) || undefined;
  return pending.length > 0 ? { pending, dropped } : undefined;
}

const headlines: Record<Event, string> = {
  Halted: 'has halted',
  AwaitingApproval: 'waits for approval',
  RollingBack: 'is being rolled back',
  RolledBack: 'has been rolled back',
  Aborted: 'was aborted',
  Succeeded: 'has been rolled out',
  Superseded: 'was superseded',
};

const entities: Record<string, string> = { '&': '&amp;', '<': '&lt;', '>': '&gt;' };

/** Slack reads `<…>` as a mention or a link. A zero-width space keeps it from finding one in bare text. */
const asSlackText = (text: string): string =>
  text
    .replace(/[\s\p{Cc}\p{Cs}]+/gu, ' ')
    .replace(/[&<>]/g, (character) => entities[character] ?? '')
    .replace(/[@#]|:(?=\S)(?!\d)|\.(?=\p{L})|\](?=\()/gu, '$&\u200b');

/** The request's body. The details are nested, because Slack gives `channel` a meaning of its own. */
export function bodyOf(track: Track, sent: Notification, dropped?: number): object {
  const { id, event, at, ...details } = sent;
  const { version, message, reason } = details;
  const text = [
    `${track.module}/${track.channel} ${version} ${headlines[event]}: ${message}`,
    reason && `Reason: ${reason}`,
    dropped && `Earlier notifications that could not be delivered and were dropped: ${dropped}`,
  ];
  return {
    text: text.flatMap((line) => (line ? asSlackText(line) : [])).join('\n'),
    mrkdwn: false,
    ...{ id, event, at, dropped },
    rollout: { ...track, ...details },
  };
}
