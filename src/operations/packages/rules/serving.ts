// Who serves a package while Crossplane runs beside Pawl. Crossplane leaves alone what is paused.
import { hasOwnAnnotations } from '../../../engine/annotations.js';
import { hasFinalizer } from '../../../lib/kube/objects.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { movedLabel } from '../../kyma/rules/serving.js';
import { annotations, packageFinalizer } from './names.js';
import type { Package } from './types.js';

/** `stopped`: its Deployment is scaled to zero. */
export type Presence = 'running' | 'stopped' | 'absent';

/** On a package, `moving` says that `pawl migrate` has taken it from one side and not yet given it to the other. */
export const markOf = ({ metadata }: KubeObject): string | undefined => metadata.labels?.[movedLabel];

export const isMoved = (object: KubeObject): boolean => markOf(object) === 'true';

export const hasPauseAnnotation = ({ metadata }: KubeObject): boolean =>
  metadata.annotations?.[annotations.paused] === 'true';

/** Beside the label, the annotation is there to keep Crossplane away, and means nothing to Pawl. */
export const isPaused = (object: KubeObject): boolean => hasPauseAnnotation(object) && !isMoved(object);

export const movedMarks = {
  labels: { [movedLabel]: 'true' },
  annotations: { [annotations.paused]: 'true' },
};

export const isHandedOver = (object: KubeObject): boolean => isMoved(object) && hasPauseAnnotation(object);

export const wasPawls = (pkg: Package): boolean =>
  hasFinalizer(pkg, packageFinalizer) || hasOwnAnnotations(pkg);

export function serves(pkg: Package, crossplane: Presence): boolean {
  if (markOf(pkg) === 'moving') return false;
  if (crossplane === 'absent' || isHandedOver(pkg)) return true;
  // Scaling Crossplane down does not hand over what it has installed.
  return crossplane === 'stopped' && (wasPawls(pkg) || !pkg.status?.currentRevision);
}

/** Of a package that Pawl does not serve: it was Pawl's, and no move has handed it to Crossplane. */
export const isStray = (pkg: Package): boolean => !hasPauseAnnotation(pkg) && (isMoved(pkg) || wasPawls(pkg));
