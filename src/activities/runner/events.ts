import { randomBytes } from 'node:crypto';
import { hostname } from 'node:os';
import { LRUCache } from 'lru-cache';
import { describe, idOf, keyOf, microTimestamp } from '../../lib/kube/objects.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { despiteCancellation } from './interceptor.js';

export interface EventOptions {
  /** Default `lifecycle-manager`. */
  reporter?: string;
  /** How much of the note's end is kept. Default: 100 characters of a warning, as Lifecycle Manager does. */
  noteLength?: number;
}

/** Best effort: no call rejects. */
export interface EventRecorder {
  normal(object: KubeObject, reason: string, note: string, options?: EventOptions): Promise<void>;
  warning(object: KubeObject, reason: string, error: unknown, options?: EventOptions): Promise<void>;
}

interface Series {
  name: string;
  count: number;
  writtenAt: number;
}

const eventKind = { apiVersion: 'events.k8s.io/v1', kind: 'Event' };
const maxNoteBytes = 1024;
/** A repeat is counted in the first Event's series, which is written at most this often. */
const seriesIntervalMs = 60_000;
/** For errors whose text differs each time. */
const newEventsPerObject = { count: 50, windowMs: 300_000 };

function endOf(note: string, length: number): string {
  const characters = [...note].slice(-Math.min(length, maxNoteBytes));
  while (Buffer.byteLength(characters.join('')) > maxNoteBytes) characters.shift();
  return characters.join('');
}

const eventNameFor = ({ metadata }: KubeObject): string =>
  `${metadata.name.slice(0, 236).replace(/[.-]+$/, '')}.${randomBytes(8).toString('hex')}`;

export function createEventRecorder(
  client: KubeClient,
  log: Logger,
  defaults: EventOptions = {},
): EventRecorder {
  const recent = new LRUCache<string, Series>({ max: 10_000, ttl: 30 * 60_000 });
  const created = new LRUCache<string, number>({
    max: 10_000,
    ttl: newEventsPerObject.windowMs,
    noUpdateTTL: true,
  });

  async function record(
    type: 'Normal' | 'Warning',
    object: KubeObject,
    reason: string,
    text: string,
    options?: EventOptions,
  ): Promise<void> {
    const { reporter = 'lifecycle-manager', noteLength } = { ...defaults, ...options };
    const note = endOf(text, noteLength ?? (type === 'Warning' ? 100 : maxNoteBytes));
    const { name, namespace, uid } = object.metadata;
    const objectKey = `${keyOf(object)}/${uid}`;
    const key = JSON.stringify([objectKey, type, reason, note]);
    const idFor = (series: Series): KubeObject => idOf(eventKind, series.name, namespace ?? 'default');
    const known = recent.get(key);
    try {
      if (known) {
        known.count++;
        if (known.count > 2 && Date.now() - known.writtenAt < seriesIntervalMs) return;
        known.writtenAt = Date.now();
        const series = { count: known.count, lastObservedTime: microTimestamp(new Date()) };
        const repeat = (): Promise<KubeObject> =>
          client.patch(idFor(known), { series }, { manager: reporter });
        // An Event that has expired is made anew.
        if (await despiteCancellation(repeat).catch(ignoreAbsent)) return;
        recent.delete(key);
      }
      const count = created.get(objectKey) ?? 0;
      if (count >= newEventsPerObject.count) return;
      created.set(objectKey, count + 1);
      const series = { name: eventNameFor(object), count: 1, writtenAt: Date.now() };
      recent.set(key, series);
      const event = {
        ...idFor(series),
        type,
        reason,
        action: reason,
        note,
        eventTime: microTimestamp(new Date()),
        regarding: { apiVersion: object.apiVersion, kind: object.kind, name, namespace, uid },
        reportingController: reporter,
        reportingInstance: `pawl-${hostname()}`.slice(0, 128),
      };
      await despiteCancellation(() => client.create(event, { manager: reporter }));
    } catch (error) {
      if (recent.get(key) !== known) recent.delete(key);
      log.warn({ object: describe(object), reason, error: messageOf(error) }, 'could not record an Event');
    }
  }

  return {
    normal: (object, reason, note, options) => record('Normal', object, reason, note, options),
    warning: (object, reason, error, options) => record('Warning', object, reason, messageOf(error), options),
  };
}
