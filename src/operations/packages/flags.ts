import semver from 'semver';
import type { CommonFlags } from '../../engine/flags/index.js';
import { bool, duration, int, positive, table, text, type FlagsOf } from '../../lib/flags.js';

export const packageFlags = table(
  'Packages',
  {
    'enable-packages': bool(
      false,
      "Install Providers and Configurations, in place of Crossplane's package manager",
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
