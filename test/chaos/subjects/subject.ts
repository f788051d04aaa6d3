import { convergedOf, holdOf } from '../../../src/engine/annotations.js';
import { describe, isDeleting } from '../../../src/lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../../src/lib/kube/types.js';
import type { Belonging } from '../evidence.js';

export const asUser = { manager: 'a-user' };

export interface Change {
  name: string;
  /** Repeated until it succeeds, so it throws while it cannot be made yet. */
  make(): Promise<unknown>;
  /** What comes next: the next change at once, or only when this one has converged. Default: either. */
  next?: 'at once' | 'when converged';
  /** A run may not end on this change. */
  neverLast?: boolean;
}

/** An object that a user keeps changing, and what they expect of it. */
export interface Subject {
  workflowId: string;
  /** Gone through again and again. */
  life: Change[];
  /** How long its user leaves it alone between changes, unless they are impatient. */
  restMs?: number;
  /** Throws unless the clusters hold what was last asked for. */
  expectConverged(): Promise<void>;
  /** Whether an object that its workflow has written, by its path, is still wanted. */
  mayRemain(object: string): boolean;
}

export function assertSettled(object: KubeObject | undefined): asserts object is KubeObject {
  if (!object) throw new Error('it is not there');
  if (holdOf(object)) throw new Error('it is held');
  if (!convergedOf(object))
    throw new Error(`it is not marked as converged: ${JSON.stringify(object.status)}`);
}

export function assertGone(object: KubeObject | undefined) {
  if (object) throw new Error(`${describe(object)} is still there: ${JSON.stringify(object.status)}`);
}

type ContentOf = (object: KubeObject) => unknown;

/** What users own. Each object is looked at again just before its user lets go of it, or at the end. */
export class Ledger {
  readonly closed: Belonging[] = [];
  private readonly open = new Map<string, { group: string; look(): Promise<Belonging> }>();

  enter(group: string, client: KubeClient, object: KubeObject, contentOf: ContentOf = () => undefined) {
    const name = `${describe(object)} of ${group}`;
    const factsOf = (each: KubeObject) => ({ uid: each.metadata.uid, content: contentOf(each) });
    async function look() {
      const live = await client.get(object);
      return { name, made: factsOf(object), found: live && { ...factsOf(live), deleting: isDeleting(live) } };
    }
    this.open.set(name, { group, look });
  }

  /** One group's entries, or all. */
  async close(group?: string) {
    for (const [name, entry] of this.open) {
      if (group !== undefined && entry.group !== group) continue;
      this.closed.push(await entry.look());
      this.open.delete(name);
    }
  }
}
