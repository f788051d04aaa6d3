// A short name is an object's name without its kind, its namespace or both. A rollout's may lack its channel too.
import { type ObjectRef, type OperationKind, workflowIdOf } from '../../engine/operation.js';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { listObjects } from './objects.js';

const candidatesShown = 20;

function shortNamesOf({ kind, namespace, name }: ObjectRef): string[] {
  const [first = name] = name.split('/');
  return [name, first].flatMap((own) => [own, `${namespace}/${own}`, `${kind}/${own}`]);
}

/** A Watcher serves Kymas, so it yields to the Kyma of its name. `watcher/<name>` still finds it. */
export function candidatesFor(text: string, refs: ObjectRef[]): ObjectRef[] {
  const named = refs.filter((ref) => shortNamesOf(ref).includes(text));
  const distinct = [...new Map(named.map((ref) => [workflowIdOf(ref), ref])).values()];
  const yields = ({ kind, namespace }: ObjectRef): boolean =>
    kind === 'watcher' && distinct.some((other) => other.kind === 'kyma' && other.namespace === namespace);
  return distinct.filter((ref) => !yields(ref));
}

/** Reads only metadata, and with `name` only that of the objects which may have it. */
export async function listNames(
  client: KubeClient,
  kinds: OperationKind[] | undefined,
  name?: string,
): Promise<{ refs: ObjectRef[]; failures: unknown[] }> {
  const { stored, failures } = await listObjects(client, kinds, () => Promise.resolve(false), {
    name,
    metadataOnly: true,
  });
  return { refs: stored.map(({ ref }) => ref), failures };
}

/** Throws unless exactly one object has the name. A kind that cannot be read could hide a second. */
export async function resolveShortName(
  client: KubeClient,
  text: string,
  kinds?: OperationKind[],
): Promise<ObjectRef> {
  // A notification's run has no object of its own, and is named after its rollout.
  const isNotification = !kinds && text.startsWith('notification/');
  const listed = await listNames(client, isNotification ? ['rollout'] : kinds, text.split('/').at(-1));
  const { failures } = listed;
  const refs = listed.refs.map((ref) => (isNotification ? { ...ref, kind: 'notification' } : ref));
  if (failures.length > 0)
    throw new PawlError(
      'Rejected',
      `cannot look up "${text}", so give its full name: ${messageOf(failures[0])}`,
    );
  const [only, ...others] = candidatesFor(text, refs);
  if (!only) {
    const advice = '"pawl status" lists what there is, and a deleted object needs its full name';
    throw new PawlError('NotFound', `no ${kinds?.join(' or ') ?? 'object'} is named "${text}". ${advice}`);
  }
  if (others.length === 0) return only;
  const names = [only, ...others].map(workflowIdOf).sort();
  const more = names.length > candidatesShown ? [`and ${names.length - candidatesShown} more`] : [];
  const heading = `"${text}" is ambiguous, so nothing was done. Name one of these:`;
  throw new PawlError('Rejected', [heading, ...names.slice(0, candidatesShown), ...more].join('\n  '));
}
