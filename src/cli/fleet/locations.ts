import { hasOwnAnnotations } from '../../engine/annotations.js';
import type { ResourceLocation } from '../../engine/location.js';
import type { OperationKind } from '../../engine/operation.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { kindDefinitions } from '../../operations/index.js';

/** A kind without one is shown from Temporal alone. */
export const locationOf = (kind: OperationKind): ResourceLocation | undefined =>
  kindDefinitions.get(kind)?.location;

/** Nothing on the object says that Pawl looks after it. An open run still would. */
export const isUnclaimed = (kind: OperationKind, object: KubeObject): boolean =>
  !!locationOf(kind)?.shared && !hasOwnAnnotations(object);
