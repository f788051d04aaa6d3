// The steps that only a highly available shoot takes.
import type { WaitResult } from '../../engine/operation.js';
import { configurationProblem } from '../../operations/shoot/rules/codes.js';
import { failureToleranceOf, quorumSize } from '../../operations/shoot/rules/control-plane/availability.js';
import type { Seed, Shoot } from '../../operations/shoot/rules/types.js';
import { waitingFor } from '../runner/waits.js';
import type { ShootDependencies } from './dependencies.js';
import { tendMembers } from './seed/etcd-members.js';
import type { Described } from './step-scope.js';
import { editStatus } from './store.js';

/** Placement does not look again at a shoot that asked for zones when that had no effect. */
export function assertZonesOffered(shoot: Shoot, { metadata, spec }: Seed): void {
  const isNew = failureToleranceOf(shoot) === 'zone' && !shoot.status?.failureTolerance;
  if (isNew && new Set(spec.provider.zones).size < quorumSize)
    throw configurationProblem(`failure tolerance "zone" needs ${quorumSize} zones in Seed ${metadata.name}`);
}

/** Comes after the API server, whose three pods have shown that the seed has room for three members. */
export async function growEtcd(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const { ref, shoot } = scope;
  const { context, controlPlane } = deps.seedSide;
  const { failureTolerance } = shoot;
  const rolledOut = await controlPlane.checkRolledOut(shoot, 'kube-apiserver');
  // An API server that reaches a learner cannot start, so a promotion must not wait for it.
  if (!rolledOut.done) await repairEtcd(deps, scope);
  if (!failureTolerance || !rolledOut.done) return rolledOut;
  await editStatus(deps.garden, ref, () => ({ failureTolerance }));
  const grown = await tendMembers(context, controlPlane, shoot, { grows: true });
  // Once all members trust a new CA, deploying again gives them certificates from it.
  const ready = await controlPlane.checkRolledOut(shoot, 'etcd-main');
  const met = await controlPlane.deploy(shoot, 'etcd-main');
  if (!grown.done) return grown;
  return met || !ready.done ? ready : waitingFor("etcd's members to restart");
}

/** For an etcd that does not get ready. It does nothing to a single member, such as a restore's. */
export async function repairEtcd(deps: ShootDependencies, { shoot }: Described): Promise<void> {
  const { context, controlPlane } = deps.seedSide;
  if (shoot.failureTolerance) await tendMembers(context, controlPlane, shoot, { grows: false });
}
