// What people ask of a shoot's backups, by annotations on the Shoot.
import { digestOf } from '../../../../lib/digest.js';
import { isTruthy } from '../names.js';
import type { Shoot } from '../types.js';

export const backupAnnotations = {
  /** Each new value asks for one snapshot. */
  snapshot: 'pawl.dev/snapshot',
  /** A snapshot's ID or one of `orders`. It is removed when it is taken up. */
  restore: 'pawl.dev/restore',
  /** Lets operations go on without the store. */
  skip: 'pawl.dev/skip-snapshots',
} as const;

export const orders = { latest: 'latest', empty: 'empty', newKeys: 'new-keys' } as const;

export const orderOf = ({ metadata }: Shoot): string | undefined =>
  metadata.annotations?.[backupAnnotations.restore]?.trim() || undefined;

export const skipsSnapshots = ({ metadata }: Shoot): boolean =>
  isTruthy(metadata.annotations?.[backupAnnotations.skip]);

/** The token of a request for a snapshot that has no answer yet. */
export function openRequestOf({ metadata, status }: Shoot): string | undefined {
  const token = metadata.annotations?.[backupAnnotations.snapshot];
  return token && token !== status?.backup?.request?.token ? token : undefined;
}

/** An operation also succeeds if its order was withdrawn, was replaced, or had nothing to do. */
export function whyNotRestored(before: Shoot, after: Shoot, order: string): string | undefined {
  const [was, is] = [before.status?.backup, after.status?.backup];
  if (order === orders.newKeys)
    return digestOf(was?.keys ?? {}) === digestOf(is?.keys ?? {})
      ? 'no key was replaced, as none is lost for good. To end kubeconfigs and tokens, rotate the credentials'
      : undefined;
  const last = is?.lastRestore;
  if (!last || last.finishedAt === was?.lastRestore?.finishedAt)
    return 'nothing was restored: the order was withdrawn';
  return last.snapshot === order ? undefined : `"${last.snapshot}" was restored instead`;
}

/** The command with which a person gives an order. */
export const commandFor = ({ metadata }: Shoot, option: string): string =>
  `"pawl snapshots restore shoot/${metadata.namespace}/${metadata.name} ${option}"`;
