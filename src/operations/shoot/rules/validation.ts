// What is wrong with a defaulted spec. Admission refuses much of this earlier, but it cannot see a
// CloudProfile that is applied after the Shoot, and it has no clock.
import { isWorkerless } from './names.js';
import { lastRunVersionOf, recordOf, runningVersionOf } from './record.js';
import { scheduleProblem } from './schedules.js';
import type { CloudProfile, Shoot, WorkerPool } from './types.js';
import { isExpired, isFullVersion, versionChangeProblem } from './versions.js';

type Problem = string | false | undefined;

function versionProblem(shoot: Shoot, { metadata, spec }: CloudProfile, now: Date): Problem {
  const version = shoot.spec.kubernetes?.version;
  const running = runningVersionOf(shoot);
  if (!isFullVersion(version))
    return `CloudProfile ${metadata.name} offers no usable kubernetes version ${version ?? ''}`.trim();
  if (version === running) return undefined;
  const offer = spec.kubernetes.versions.find((candidate) => candidate.version === version);
  if (!offer) return `CloudProfile ${metadata.name} does not offer kubernetes version ${version}`;
  if (running) return versionChangeProblem(running, version, lastRunVersionOf(shoot));
  return !shoot.status?.uid && isExpired(offer, now) && `kubernetes version ${version} has expired`;
}

/** Validates only what is new in a pool, because what it already uses may have left the CloudProfile. */
function poolProblem(shoot: Shoot, pool: WorkerPool, { metadata, spec }: CloudProfile, now: Date): Problem {
  const { type, image } = pool.machine;
  const lacks = (what: string): string =>
    `worker pool ${pool.name}: CloudProfile ${metadata.name} does not offer ${what}`;
  const { last } = recordOf(shoot);
  const used = last?.machines?.[pool.name];
  if (type !== used?.type && !spec.machineTypes?.some(({ name }) => name === type))
    return lacks(`machine type ${type}`);
  const zones = spec.regions.find(({ name }) => name === shoot.spec.region)?.zones;
  const newZones = pool.zones?.filter((zone) => !used?.zones.includes(zone));
  const strayZone = zones && newZones?.find((zone) => !zones.some(({ name }) => name === zone));
  if (strayZone) return lacks(`zone ${strayZone}`);
  if (!image?.version) return lacks(`a usable version of machine image ${image?.name ?? ''}`.trim());

  const before = last?.images[pool.name];
  if (before?.name === image.name && before.version === image.version) return undefined;
  const usable = (version: string, offers: CloudProfile['spec']['kubernetes']['versions'] = []): boolean =>
    offers.some((offer) => offer.version === version && !isExpired(offer, now));
  if (!usable(image.version, spec.machineImages?.find(({ name }) => name === image.name)?.versions))
    return lacks(`machine image ${image.name} ${image.version}`);
  const own = pool.kubernetes?.version;
  return !before && own && !usable(own, spec.kubernetes.versions) && lacks(`kubernetes version ${own}`);
}

export function specProblem(shoot: Shoot, profile: CloudProfile, now: Date): string | undefined {
  const { provider, region, networking } = shoot.spec;
  const catalogue = `CloudProfile ${profile.metadata.name}`;
  const missingRange = (field: string): string =>
    `spec.networking.${field} is not set, and the Seed has no networks.shootDefaults.${field}`;
  // The region cannot change, so it was checked when the shoot began.
  const isNew = !shoot.status?.uid;
  const problems: Problem[] = [
    provider.type !== profile.spec.type && `${catalogue} is for provider type ${profile.spec.type}`,
    isNew &&
      !profile.spec.regions.some(({ name }) => name === region) &&
      `${catalogue} does not offer region ${region}`,
    versionProblem(shoot, profile, now),
    ...(provider.workers ?? []).map((pool) => poolProblem(shoot, pool, profile, now)),
    !networking?.services && missingRange('services'),
    !isWorkerless(shoot) && !networking?.pods && missingRange('pods'),
    scheduleProblem(shoot, now),
  ];
  return problems.find(Boolean) || undefined;
}
