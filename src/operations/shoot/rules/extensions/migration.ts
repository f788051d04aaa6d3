// The extensions' side of a move: `migrate` makes one let go of its cloud resources, `restore` hands them on.
import type { Kind, KubeObject } from '../../../../lib/kube/types.js';
import { annotations } from '../names.js';
import type { ObjectReference } from '../types.js';
import { isSinceTrigger, triggerTimeOf, type ExtensionObject } from './protocol.js';

export const shootStateKind: Kind = { apiVersion: 'core.gardener.cloud/v1beta1', kind: 'ShootState' };

export interface ExtensionState {
  kind: string;
  name: string;
  purpose?: string;
  state?: unknown;
  resources?: { name: string; resourceRef: ObjectReference }[];
}

/** An object of the shoot's namespace that an extension needs again. */
export interface SavedResource extends ObjectReference {
  data: KubeObject;
}

export interface ShootState extends KubeObject {
  spec: { extensions?: ExtensionState[]; resources?: SavedResource[] };
}

const requestOf = ({ metadata }: ExtensionObject): string | undefined =>
  metadata.annotations?.[annotations.operation];

export const isAwaitingState = (object: ExtensionObject): boolean => requestOf(object) === 'wait-for-state';

/** No extension acts on it, so deleting it destroys nothing. */
export function isMigrated(object: ExtensionObject): boolean {
  const { type, state } = object.status?.lastOperation ?? {};
  return isAwaitingState(object) || (!requestOf(object) && type === 'Migrate' && state === 'Succeeded');
}

/** It was asked recently, and its extension has neither failed nor dropped the request. */
export function isMigrating(object: ExtensionObject, timeoutMs: number, now: Date): boolean {
  const { type, state } = object.status?.lastOperation ?? {};
  const request = requestOf(object);
  const underWay = request ? request === 'migrate' : type === 'Migrate' && state === 'Processing';
  return underWay && !isFailingToMigrate(object) && now.getTime() - triggerTimeOf(object) < timeoutMs;
}

/** An error left by an earlier operation does not count. */
export function isFailingToMigrate(object: ExtensionObject): boolean {
  const { type, state, lastUpdateTime } = object.status?.lastOperation ?? {};
  return type === 'Migrate' && state !== 'Processing' && isSinceTrigger(object, lastUpdateTime);
}

/** Its extension has not been given the state that the move carries. */
export const needsState = (object: ExtensionObject): boolean =>
  isAwaitingState(object) || (object.status?.lastOperation?.type === 'Migrate' && !requestOf(object));

/** An extension ignores `reconcile` on an object that it has migrated, or has not finished restoring. */
export function needsRestore(object: ExtensionObject): boolean {
  const { type, state } = object.status?.lastOperation ?? {};
  const asked = ['wait-for-state', 'migrate', 'restore'].includes(requestOf(object) ?? '');
  return asked || type === 'Migrate' || (type === 'Restore' && state !== 'Succeeded');
}

export const stateOf = ({ kind, metadata, spec, status }: ExtensionObject): ExtensionState => ({
  kind,
  name: metadata.name,
  purpose: spec.purpose as string | undefined,
  state: status?.state,
  resources: status?.resources,
});

export const isSame = (a: { kind?: string; name: string }, b: { kind?: string; name: string }): boolean =>
  a.kind === b.kind && a.name === b.name;

/** A destination that hands a shoot back has only some of its objects, so the source's other entries stay. */
export const merged = <T extends { kind?: string; name: string }>(earlier: T[] = [], later: T[]): T[] => [
  ...earlier.filter((entry) => !later.some((other) => isSame(entry, other))),
  ...later,
];
