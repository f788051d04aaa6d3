// The annotation is the hold, so it stands with no worker and no run. An open run is then stopped as by a cancel.
import type { Client } from '@temporalio/client';
import { type Command, InvalidArgumentError } from 'commander';
import { annotationKeys, describeHold, hasExpired, type Hold, holdOf } from '../engine/annotations.js';
import { type Author, type HoldTerms, type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { parseDurationWithDays } from '../lib/duration.js';
import { PawlError } from '../lib/errors.js';
import { editAnnotations } from '../lib/kube/edits.js';
import { isDeleting } from '../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../lib/kube/types.js';
import { pause } from '../lib/timing.js';
import { cancelRun, stopTimeoutMs } from './cancel.js';
import { isUnclaimed, locationOf } from './fleet/locations.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import { defineOrder, type Done, type OrderOptions } from './fleet/orders.js';
import type { Sources } from './fleet/read.js';
import { latestRun } from './fleet/runs.js';
import { assertNotLifecycleManagers } from './fleet/servers.js';
import type { Row } from './fleet/types.js';
import { printable } from './terminal.js';

interface HoldOptions extends OrderOptions {
  for?: number;
}

const longestMs = 366 * 86_400_000;

export function parseLength(text: string): number {
  const ms = parseDurationWithDays(text);
  if (ms !== undefined && ms >= 1000 && ms <= longestMs) return ms;
  throw new InvalidArgumentError('Write it like 30m, 12h or 7d, from 1s to 366d.');
}

/** An earlier hold keeps its age and its cancelled run, and its reason unless there is a new one. */
export function holdWith(object: KubeObject, { by, reason, until }: HoldTerms, now: Date): Hold {
  const earlier = holdOf(object);
  return {
    ...{ specs: {}, deleting: isDeleting(object), runId: '', ...earlier },
    ...{ since: earlier?.since || now.toISOString(), by, reason: reason ?? earlier?.reason },
    ...{ explicit: true, until },
  };
}

export const wouldShorten = (earlier: HoldTerms | undefined, until: string | undefined): boolean =>
  !!earlier && !!until && !hasExpired(earlier, Date.parse(until));

function store(cluster: KubeClient, object: KubeObject, terms: HoldTerms): Promise<KubeObject | undefined> {
  const marks = (annotations: Record<string, string>): Record<string, string | null> => {
    const live = { ...object, metadata: { ...object.metadata, annotations } };
    return {
      [annotationKeys.hold]: JSON.stringify(holdWith(live, terms, new Date())),
      [annotationKeys.converged]: null,
    };
  };
  return editAnnotations(cluster, object, marks, 'pawl-cli');
}

/** A run may have begun just before the hold was stored. The starter signals it, and it parks. */
async function untilAtRest(client: Client, ref: ObjectRef): Promise<boolean> {
  for (const deadline = Date.now() + stopTimeoutMs; Date.now() < deadline; await pause(200)) {
    const run = await latestRun(client, ref);
    if (!run?.open || run.state === 'Held') return true;
  }
  return false;
}

async function hold(
  { client, controlPlane }: Sources,
  ref: ObjectRef,
  author: Author,
  options: HoldOptions,
  listed?: Row,
): Promise<Done> {
  const [name, cluster] = [workflowIdOf(ref), await controlPlane()];
  const [object, run] = await Promise.all([findObject(cluster, ref), latestRun(client, ref)]);
  if (!object) throw noSuchObject(ref);
  if (!run?.open && (isUnclaimed(ref.kind, object) || locationOf(ref.kind)?.includes?.(object) === false))
    throw new PawlError('Rejected', `${name} shows no sign that Pawl looks after it, so it was not held`);
  if (ref.kind === 'kyma') await assertNotLifecycleManagers(cluster, object, 'which ignores a hold');

  const earlier = holdOf(object);
  const until = options.for ? new Date(Date.now() + options.for).toISOString() : undefined;
  // A filter must not put an end to a colleague's hold.
  if (listed && wouldShorten(earlier, until)) return { outcome: 'held for longer already', message: '' };
  const terms = { ...author, until };
  if (!(await store(cluster, object, terms))) throw noSuchObject(ref);

  // A cancel also voids a retry that the run has not yet acted on.
  const stopped = run?.open
    ? (await cancelRun(client, run, author)) !== 'running'
    : await untilAtRest(client, ref);
  const after = await findObject(cluster, ref);
  const standing = after && holdOf(after);
  if (!standing && !hasExpired(terms, Date.now()))
    throw new PawlError('Conflict', `${name} was released or deleted meanwhile, so it is not held`);
  // A plan that was acting on a retry removed the hold, and the cancel then recorded its own.
  if (after && standing && !standing.explicit) await store(cluster, after, terms);

  const message = [
    `${name} is held until ${until ? `${until}, or until ` : ''}you run: pawl retry ${name}`,
    earlier && printable(`Before, it was ${describeHold(earlier)}`),
    !stopped && 'Its run has not stopped yet, and may still be writing. Check that a worker is running.',
  ];
  return {
    outcome: stopped ? 'held' : 'held, with a run that has not stopped yet',
    message: message.filter(Boolean).join('\n'),
  };
}

export function define(command: Command): void {
  command.option('--for <duration>', 'end it by itself after this long, such as 12h or 7d', parseLength);
  defineOrder<HoldOptions>(command, {
    verb: 'hold',
    give: hold,
    caution: () =>
      'While it is held, an object is not repaired, upgraded or deleted, and no certificate is renewed.',
  });
}
