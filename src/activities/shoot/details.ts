// What the query and `pawl status` show of a shoot beside its steps.
import { describeMove } from '../../operations/shoot/rules/move.js';
import {
  ingressHostsOf,
  isMonitoringEnabled,
  wantsObservability,
} from '../../operations/shoot/rules/observability.js';
import { rotationsOf } from '../../operations/shoot/rules/rotation.js';
import type { Seed, Shoot } from '../../operations/shoot/rules/types.js';
import { messageOf } from '../../lib/errors.js';
import { shootNamesOf } from './cluster.js';
import { isApiServerRunning } from './connection.js';
import type { ShootDependencies } from './dependencies.js';
import { readManagedSeed } from './garden.js';

const onOrOff = (on: boolean): string => (on ? 'on' : 'off');

async function describeManagedSeed({ garden }: ShootDependencies, shoot: Shoot): Promise<string | undefined> {
  const managedSeed = await readManagedSeed(garden, shoot);
  if (!managedSeed?.apiServer) return managedSeed?.name;
  const { replicas, minReplicas, maxReplicas } = managedSeed.apiServer;
  return `${managedSeed.name}, with ${replicas} API server replicas (${minReplicas} to ${maxReplicas})`;
}

/** A detail that cannot be read is shown as unknown, so that it never fails a plan. */
export async function detailsOf(
  deps: ShootDependencies,
  shoot: Shoot,
  seed: Seed | undefined,
  more: Record<string, string | undefined>,
): Promise<Record<string, string>> {
  const { switches, seedName } = deps.settings;
  const technicalId = shoot.status?.technicalID;
  const unknown = (error: unknown): string => `unknown: ${messageOf(error)}`;
  const hosts = technicalId && seed ? ingressHostsOf(shoot, technicalId, seed, switches) : {};
  const rotations = rotationsOf(shoot);
  const details = {
    technicalId,
    seed: seedName,
    move: describeMove(shoot),
    seedVersion: seed?.status?.kubernetesVersion,
    shootVersion: shoot.spec.kubernetes?.version,
    apiServer:
      technicalId &&
      (await isApiServerRunning(deps.seed, shootNamesOf(shoot)).then(
        (up) => (up ? 'running' : 'not running'),
        unknown,
      )),
    hibernation: onOrOff(shoot.spec.hibernation?.enabled === true),
    caRotation: rotations.certificateAuthorities?.phase,
    serviceAccountKeyRotation: rotations.serviceAccountKey?.phase,
    encryptionKeyRotation: rotations.etcdEncryptionKey?.phase,
    sshKeyRotation: rotations.sshKeypair?.phase,
    monitoring: onOrOff(isMonitoringEnabled(shoot, switches)),
    observability: onOrOff(wantsObservability(shoot, switches)),
    ...Object.fromEntries(Object.entries(hosts).map(([component, host]) => [`${component}Host`, host])),
    managedSeed: await describeManagedSeed(deps, shoot).catch(unknown),
    ...more,
  };
  return Object.fromEntries(Object.entries(details).filter((entry): entry is [string, string] => !!entry[1]));
}
