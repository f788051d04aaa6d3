import semver from 'semver';
import { PawlError } from '../../../lib/errors.js';
import type { OfferedVersion } from './types.js';

export const isExpired = ({ expirationDate }: OfferedVersion, now: Date): boolean =>
  expirationDate !== undefined && new Date(expirationDate) <= now;

export const isFullVersion = (version: string | undefined): version is string =>
  version?.split('.').length === 3;

const startsWith = (version: string, prefix: string): boolean =>
  prefix === '' || `${version}.`.startsWith(`${prefix}.`);

// Machine images have versions such as 18.04.2, which strict semver refuses.
const comparable = (version: string): string => semver.coerce(version, { loose: true })?.version ?? '0.0.0';

const isNewer = (version: string, than: string): boolean => semver.gt(comparable(version), comparable(than));

/** The highest version that starts with `prefix` and is neither expired nor a preview. */
export const highestOffered = (offered: OfferedVersion[], prefix: string, now: Date): string | undefined =>
  offered
    .filter((offer) => startsWith(offer.version, prefix))
    .filter((offer) => !isExpired(offer, now) && offer.classification !== 'preview')
    .map(({ version }) => version)
    .sort((a, b) => semver.rcompare(comparable(a), comparable(b)))[0];

/** Completes a partial version. The running one wins if it fits, so reapplying a manifest never upgrades. */
export function resolveVersion(
  wanted: string | undefined,
  offered: OfferedVersion[],
  running: string | undefined,
  now: Date,
): string | undefined {
  if (isFullVersion(wanted)) return wanted;
  if (running && startsWith(running, wanted ?? '')) return running;
  return highestOffered(offered, wanted ?? '', now);
}

/** Picks the version for maintenance: the newest patch or, if expired and there is none, the next minor. */
export function maintainedVersion(
  current: string,
  offered: OfferedVersion[],
  autoUpdate: boolean,
  now: Date,
): string | undefined {
  const version = semver.parse(current);
  if (!version) return undefined;
  const listed = offered.find((offer) => offer.version === current);
  const expired = !listed || isExpired(listed, now);
  if (!expired && !autoUpdate) return undefined;
  const patch = highestOffered(offered, `${version.major}.${version.minor}`, now);
  if (patch && isNewer(patch, current)) return patch;
  return expired ? highestOffered(offered, `${version.major}.${version.minor + 1}`, now) : undefined;
}

export const skipsMinor = (from: string | undefined, to: string): boolean =>
  from !== undefined && semver.minor(to) > semver.minor(from) + 1;

/** `lastRun` is older than `running` if that was deployed to a hibernated shoot. */
export function versionChangeProblem(running: string, wanted: string, lastRun = running): string | undefined {
  if (semver.lt(wanted, running)) return 'kubernetes version downgrade is not supported';
  if (skipsMinor(lastRun, wanted)) return 'kubernetes version upgrade cannot skip a minor version';
  return undefined;
}

/** Reads what a server reports, such as `v1.34.1+abc` or `1.2.3-gke.12`, without its suffix. */
export function parseServerVersion(text: string): string {
  const version = semver.valid(text.replaceAll('v', '').split(/[-+]/)[0]);
  if (!version) throw new PawlError('InvalidVersion', `cannot parse version ${JSON.stringify(text)}`);
  return version;
}
