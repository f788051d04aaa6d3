import semver from 'semver';
import type { PackageSettings } from '../../activities/packages/context.js';
import type { CommonFlags } from '../../engine/flags/index.js';
import { bool, duration, int, positive, table, text, type FlagsOf } from '../../lib/flags.js';

export const packageFlags = table(
  'Packages',
  {
    'enable-packages': bool(
      false,
      'Install Providers, Configurations and Functions: all, or beside Crossplane those handed to Pawl',
    ),
    'beside-crossplane': bool(
      false,
      'Take Crossplane to be running, even if no Deployment or Lease shows it',
    ),
    'package-namespace': text('crossplane-system', 'Where providers run, and where their pull Secrets are'),
    'max-concurrent-package-establishers': int(
      10,
      "How many of a package's objects are checked or written at once",
    ),
    'package-default-registry': text('xpkg.upbound.io', 'The registry of a package whose name has none'),
    'package-sweep-interval': duration(
      '1m',
      'Period of the sweep over packages, which also polls tags under Always',
    ),
    'package-certificate-validity': duration('8760h', "Lifetime of a provider's certificates"),
    'crossplane-version': text('2.3.4', "The cluster's Crossplane version, which packages can constrain"),
  },
  [
    positive('max-concurrent-package-establishers'),
    positive('package-sweep-interval'),
    positive('package-certificate-validity'),
    (flags) =>
      !semver.valid(flags['crossplane-version']) && '--crossplane-version must be a version such as 2.3.4',
  ],
);

export type PackageFlags = CommonFlags & FlagsOf<typeof packageFlags>;

export const settingsOf = (flags: PackageFlags): PackageSettings => ({
  namespace: flags['package-namespace'],
  concurrency: flags['max-concurrent-package-establishers'],
  crossplaneVersion: flags['crossplane-version'],
  besideCrossplane: flags['beside-crossplane'],
  certificateLifetimeMs: flags['package-certificate-validity'],
});
