// The defaults that Gardener's API server takes from other objects. Constant ones are in the CRD.
import { hasUnmanagedDns } from './domains.js';
import { isWorkerless } from './names.js';
import { recordOf, runningVersionOf } from './record.js';
import type { CloudProfile, Seed, Shoot, ShootSpec, WorkerPool } from './types.js';
import { highestOffered, resolveVersion } from './versions.js';
import { defaultWindow } from './window.js';

export interface DefaultSources {
  seed: Seed;
  cloudProfile: CloudProfile;
  projectName: string;
  defaultDomain?: string;
}

/** Fills in a pool's image, preferring its last one, so that reapplying a manifest does not replace nodes. */
function withImage(shoot: Shoot, pool: WorkerPool, profile: CloudProfile, now: Date): WorkerPool {
  if (pool.machine.image?.version) return pool;
  const images = profile.spec.machineImages ?? [];
  const before = recordOf(shoot).last?.images[pool.name];
  const name = pool.machine.image?.name ?? before?.name ?? images[0]?.name;
  if (!name) return pool;
  const version =
    (before?.name === name ? before.version : undefined) ??
    highestOffered(images.find((image) => image.name === name)?.versions ?? [], '', now);
  return { ...pool, machine: { ...pool.machine, image: { ...pool.machine.image, name, version } } };
}

/** Fills in the spec's defaults. What cannot be resolved stays as it is, for `specProblem` to report. */
export function defaultedSpec(shoot: Shoot, sources: DefaultSources, now: Date): ShootSpec {
  const { seed, cloudProfile, projectName, defaultDomain } = sources;
  const spec = structuredClone(shoot.spec);
  spec.seedName ??= seed.metadata.name;

  const wanted = spec.kubernetes?.version;
  const version = resolveVersion(wanted, cloudProfile.spec.kubernetes.versions, runningVersionOf(shoot), now);
  spec.kubernetes = { ...spec.kubernetes, version: version ?? wanted };

  const ranges = seed.spec.networks?.shootDefaults;
  spec.networking ??= {};
  spec.networking.services ??= ranges?.services;
  if (!isWorkerless(shoot)) {
    spec.networking.pods ??= ranges?.pods;
    spec.provider.workers = spec.provider.workers?.map((pool) => withImage(shoot, pool, cloudProfile, now));
  }

  // A default domain that appears later does not rename the shoots that exist.
  if (!spec.dns?.domain && defaultDomain && !hasUnmanagedDns(shoot) && !shoot.status?.uid)
    spec.dns = { ...spec.dns, domain: `${shoot.metadata.name}.${projectName}.${defaultDomain}` };

  spec.maintenance ??= {};
  spec.maintenance.timeWindow ??= defaultWindow(shoot);
  return spec;
}
