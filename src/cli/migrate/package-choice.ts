// Which packages a migration moves, and what to know before saying yes.
import { holdOf } from '../../engine/annotations.js';
import { workflowIdOf } from '../../engine/operation.js';
import { hasFinalizer, isDeleting } from '../../lib/kube/objects.js';
import {
  annotations,
  hasRuntime,
  packageFinalizer,
  revisionName,
} from '../../operations/packages/rules/names.js';
import { generationName } from '../../operations/packages/rules/naming.js';
import { isActive } from '../../operations/packages/rules/revisions.js';
import {
  hasPauseAnnotation,
  isHandedOver,
  markOf,
  type Presence,
  wasPawls,
} from '../../operations/packages/rules/serving.js';
import type { Package, PackageRef, Revision } from '../../operations/packages/rules/types.js';
import { groupsOf } from '../../lib/groups.js';
import { aFewOf, counted, printable } from '../terminal.js';

export interface Candidate {
  ref: PackageRef;
  pkg: Package;
  revisions: Revision[];
}

export interface PackageMove {
  back: boolean;
  crossplane: Presence;
}

export const idsOf = (candidates: Candidate[]): string =>
  aFewOf(
    candidates.map(({ ref }) => workflowIdOf(ref)),
    5,
  );

export const destinationOf = ({ back }: PackageMove): string => (back ? 'Crossplane' : 'Pawl');

export const hasOwnPause = (pkg: Package): boolean => hasPauseAnnotation(pkg) && !markOf(pkg);

export function hasArrived({ pkg, revisions }: Candidate, { back, crossplane }: PackageMove): boolean {
  if (!back) return isHandedOver(pkg) && revisions.every(hasPauseAnnotation);
  return ![pkg, ...revisions].some(markOf) && (crossplane === 'absent' || !wasPawls(pkg));
}

/** Which Crossplane would replace the active revision that Pawl leaves. */
function replacedBy({ pkg, revisions }: Candidate): 'any' | 'newer' | undefined {
  const active = revisions.findLast(isActive);
  const digest = active?.metadata.annotations?.[annotations.digest];
  if (!digest) return undefined;
  const { name, generation } = pkg.metadata;
  if (active.spec.image !== pkg.spec.package) return 'any';
  if (active.metadata.name === revisionName(name, digest)) return 'newer';
  return active.metadata.name === generationName(name, digest, generation) ? undefined : 'any';
}

export function whyLeftOut(candidate: Candidate, { back }: PackageMove): string | undefined {
  const { pkg } = candidate;
  if (markOf(pkg) === 'moving') return undefined;
  if (!back) {
    if (hasOwnPause(pkg)) return 'they are paused. Remove the annotation first';
    return isDeleting(pkg) && !hasFinalizer(pkg, packageFinalizer)
      ? 'Crossplane is deleting them'
      : undefined;
  }
  if (isDeleting(pkg))
    return 'Crossplane would delete their resources without waiting. Let Pawl finish the deletion';
  if (holdOf(pkg)) return 'they are held, and Crossplane would ignore that. Release them with "pawl retry"';
  return pkg.spec.revisionActivationPolicy === 'Manual' && replacedBy(candidate)
    ? 'Crossplane could make a new revision, and under Manual nothing would run. Set revisionActivationPolicy to Automatic first'
    : undefined;
}

export function previewOf(candidates: Candidate[], moving: Candidate[], move: PackageMove): string {
  const away = candidates.filter((each) => !hasArrived(each, move));
  const leftOut = away.filter((each) => !moving.includes(each));
  const arrived = candidates.length - away.length;
  const already =
    arrived > 0
      ? ` ${counted(arrived, 'matching package')} ${arrived === 1 ? 'is' : 'are'} there already.`
      : '';
  const about = (text: string, applies: (each: Candidate) => boolean): string[] =>
    move.back && moving.some(applies) ? [`${text}: ${idsOf(moving.filter(applies))}`] : [];
  const lines = [
    ...groupsOf(leftOut, (each) => whyLeftOut(each, move) ?? '').map(
      (group) => `Leaving out ${idsOf(group)}: ${whyLeftOut(group[0], move)}.`,
    ),
    moving.length > 0
      ? `This will move ${counted(moving.length, 'package')} to ${destinationOf(move)}: ${idsOf(moving)}.${already}`
      : `No package to move to ${destinationOf(move)}.${already}`,
    ...about('These keep their own pause', ({ pkg }) => hasOwnPause(pkg)),
    ...about(
      'Crossplane will replace the running revision of these with what their spec names, without a dry run',
      (each) => replacedBy(each) === 'any',
    ),
    ...about(
      'A Crossplane newer than 2.3 names revisions differently, and will restart these once',
      (each) => hasRuntime(each.ref) && replacedBy(each) === 'newer',
    ),
    ...(move.back && moving.length > 0 && move.crossplane !== 'running'
      ? ['Warning: no running Crossplane was found.']
      : []),
  ];
  return lines.map(printable).join('\n');
}
