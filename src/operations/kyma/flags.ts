import type { CommonFlags } from '../../engine/flags/index.js';
import { bool, boolSameAs, duration, list, table, text, type FlagsOf } from '../../lib/flags.js';
import type { watcherFlags } from '../watcher/flags.js';
import { isModuleName } from './rules/names.js';

export const moduleFlags = table(
  'Modules and modes',
  {
    'sync-namespace': text(
      'kyma-system',
      "A runtime's namespace for the catalog, the watcher and default CRs",
    ),
    'oci-registry-host': text('', 'The module registry, with or without a scheme'),
    'oci-registry-cred-secret': text(
      '',
      'Docker config Secret in kcp-system that names the registry instead',
    ),
    'modules-repository-subpath': text('', 'Path below the registry where modules are'),
    'skr-image-pull-secret': text('', 'Secret in kcp-system to copy to each runtime and add to workloads'),
    'restricted-default-modules': list('', 'Modules that only Kymas matching their selector get'),
    'maintenance-policy-path': text(
      '/etc/maintenance-policy/policy.json',
      'The maintenance window policy, read at start',
    ),
    'min-maintenance-window-size': duration('20m', 'Time that must be left in a maintenance window'),
    'in-kcp-mode': bool(true, 'False installs modules in the control plane itself'),
    'is-kyma-managed': boolSameAs('in-kcp-mode', 'Watch kcp-system only; false watches all namespaces'),
    'enable-purge-finalizer': bool(
      false,
      "Clear finalizers on a runtime when its Kyma's deletion is overdue",
    ),
    'purge-finalizer-timeout': duration('5m', 'Time from deletion to purge'),
    'skip-finalizer-purging-for': list('', 'CRDs whose objects a purge leaves alone'),
  },
  [
    (flags) =>
      flags['oci-registry-host'] !== '' &&
      flags['oci-registry-cred-secret'] !== '' &&
      'give only one of --oci-registry-host and --oci-registry-cred-secret',
    (flags) => {
      const invalid = flags['restricted-default-modules'].find((name) => !isModuleName(name));
      return invalid && `--restricted-default-modules: ${JSON.stringify(invalid)} is not a module name`;
    },
  ],
);

/** A Kyma's run installs the watcher, so it reads the watcher's flags too. */
export type KymaFlags = CommonFlags & FlagsOf<typeof moduleFlags> & FlagsOf<typeof watcherFlags>;

export const watcherIsOn = (flags: KymaFlags): boolean => flags['in-kcp-mode'] && flags['enable-kcp-watcher'];

export function kymaSweepPeriodMs(flags: KymaFlags): number {
  const names = ['kyma-requeue-success-interval', 'manifest-requeue-success-interval'] as const;
  const given = names.filter((name) => flags.given(name)).map((name) => flags[name]);
  return given.length > 0 ? Math.min(...given) : flags['kyma-requeue-success-interval'];
}
