// What falls due on a Shoot beside its operations: schedules, maintenance and its Kyma's kubeconfig.
import type { Secret } from '../../../lib/kube/types.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { awayOf } from '../../kyma/rules/rest.js';
import { operationTypeOf } from './decide.js';
import { absenceOf, isAccessCurrent, renewalOf, type AccessRules } from './kyma-access.js';
import { maintenanceRequestsOf } from './maintenance-requests.js';
import { isInTransit, moveTypeOf } from './move.js';
import type { Chore } from './plan.js';
import { lastRunVersionOf } from './record.js';
import { requestsOf } from './requests.js';
import { dueFiring, nextFiring } from './schedules.js';
import type { CloudProfile, Shoot } from './types.js';
import { maintainedVersion, skipsMinor } from './versions.js';
import { isInWindow, nextWindowMoment } from './window.js';

export interface ChoreInputs {
  shoot: Shoot;
  cloudProfile: CloudProfile | undefined;
  accessSecrets: Secret[];
  access: AccessRules;
  /** Why the Kyma that the Shoot is labelled with is not its to serve. */
  claimRefusal?: string;
}

/** A shoot that has slept through one minor upgrade gets the next only once it has woken. */
export function versionUpdateOf(
  shoot: Shoot,
  profile: CloudProfile | undefined,
  now: Date,
): string | undefined {
  const { kubernetes, maintenance } = shoot.spec;
  const version = maintainedVersion(
    kubernetes?.version ?? '',
    profile?.spec.kubernetes.versions ?? [],
    maintenance?.autoUpdate?.kubernetesVersion ?? true,
    now,
  );
  return version && !skipsMinor(lastRunVersionOf(shoot), version) ? version : undefined;
}

function needsMaintenance(shoot: Shoot, profile: CloudProfile | undefined, time: Date): boolean {
  const { due, obsolete } = maintenanceRequestsOf(shoot, time);
  const unasked = due.filter((request) => !requestsOf(shoot).includes(request));
  return unasked.length + obsolete.length > 0 || versionUpdateOf(shoot, profile, time) !== undefined;
}

/** Maintenance waits for the last operation to succeed and, unless requested, for pending changes too. */
function wantsMaintenance({ shoot, cloudProfile }: ChoreInputs, now: Date): boolean {
  const { lastOperation, observedGeneration, constraints } = shoot.status ?? {};
  if (lastOperation?.state !== 'Succeeded') return false;
  if (requestsOf(shoot).includes('maintain')) return true;
  return (
    observedGeneration === shoot.metadata.generation &&
    isInWindow(shoot, now) &&
    !constraints?.some(
      ({ type, status }) => type === 'MaintenancePreconditionsSatisfied' && status === 'False',
    ) &&
    needsMaintenance(shoot, cloudProfile, now)
  );
}

/** The first kubeconfig is written by the operation that creates the shoot. */
function wantsKymaAccess({ shoot, accessSecrets, access, claimRefusal }: ChoreInputs, now: Date): boolean {
  if (claimRefusal) return accessSecrets.length > 0;
  if (accessSecrets.some((secret) => awayOf(secret) !== absenceOf(shoot))) return true;
  const reachable = operationTypeOf(shoot) !== 'Create' && !!shoot.status?.advertisedAddresses?.length;
  return (reachable || accessSecrets.length > 0) && !isAccessCurrent(shoot, accessSecrets, access, now);
}

export function dueChores(inputs: ChoreInputs, now: Date): Chore[] {
  const { shoot } = inputs;
  if (isDeleting(shoot) || isInTransit(shoot)) return [];
  const due: [Chore, boolean][] = [
    ['schedule', shoot.status?.lastOperation?.state !== 'Failed' && dueFiring(shoot, now) !== undefined],
    ['maintenance', wantsMaintenance(inputs, now)],
    ['kymaAccess', wantsKymaAccess(inputs, now)],
  ];
  // These change the spec, which a move needs to keep still.
  const postponed: Chore[] = moveTypeOf(shoot) ? ['schedule', 'maintenance'] : [];
  return due.filter(([chore, isDue]) => isDue && !postponed.includes(chore)).map(([chore]) => chore);
}

/** When each kind of chore next falls due, as far as that can be known now. */
export function nextChoreTimes(
  { shoot, cloudProfile, accessSecrets, access }: ChoreInputs,
  now: Date,
): Date[] {
  const window = nextWindowMoment(shoot, now);
  return [
    nextFiring(shoot, now),
    needsMaintenance(shoot, cloudProfile, window) ? window : undefined,
    ...accessSecrets.map((secret) => renewalOf(secret, access)),
  ].filter((time): time is Date => time !== undefined && time > now);
}
