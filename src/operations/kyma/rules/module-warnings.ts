// The troubles of a module that are also Events on its Kyma. A Manifest's status shows only the latest.
import type { Report } from '../../../engine/operation.js';
import type { ErrorClass } from '../../../lib/error-classes.js';
import { clip } from '../../../lib/text.js';
import { installedRevision } from './installed.js';
import { failedAmong, isInvalidRelease, stepsOf, usersWait } from './module-status.js';
import type { KymaPlan } from './plan.js';
import { namedRevision } from './revision.js';
import type { Manifest } from './types.js';

/** The runtime or Pawl said no, as opposed to not answering. */
const refusals: (ErrorClass | undefined)[] = [
  'Rejected',
  'Refused',
  'Forbidden',
  'OwnershipConflict',
  'UnknownKind',
];

/** An Event keeps the end of a longer note, and the module's name comes first. */
const longestCause = 700;

export function warningFor(
  manifest: Manifest,
  { plan, progress }: Report<KymaPlan>,
): { reason: string; note: string } | undefined {
  const module = plan?.modules.find((each) => each.manifest === manifest.metadata.name);
  if (!module) return undefined;
  const steps = stepsOf(module.branch, progress.steps);
  const users = usersWait(module, steps);
  if (users) return { reason: 'RemovalBlocked', note: `${module.name}: ${clip(users, longestCause)}` };
  const { error = '', errorClass } = failedAmong(steps) ?? {};
  const named = namedRevision(manifest);
  const isRefused = isInvalidRelease(errorClass) || refusals.includes(errorClass);
  return isRefused && named !== installedRevision(manifest)
    ? { reason: 'ReleaseRefused', note: `${module.name} ${named}: ${clip(error, longestCause)}` }
    : undefined;
}
