import { pacingFlags } from '../../engine/flags/pacing.js';
import { digestOf } from '../../lib/digest.js';
import type { Flag } from '../../lib/flags.js';
import { watcherFlags } from '../watcher/flags.js';
import type { KymaFlags } from './flags.js';
import { controlPlaneNamespace, managers } from './rules/names.js';
import type { KymaSettings } from './rules/settings.js';

/** The flags that shape what a runtime holds. */
const shapingFlag =
  /^(skr-|self-signed-cert-|sync-namespace|restricted-|in-kcp-mode|enable-(kcp-watcher|purge)|cert-management|listener-(address|port)|additional-dns)/;

const defaultOf = (flag: Flag): unknown => flag.parse(flag.default);

/** Every Kyma stores this digest, so the two flags that match and shape nothing count at their defaults. */
const shapingDigest = (flags: KymaFlags): string =>
  digestOf({
    ...Object.fromEntries(Object.entries(flags).filter(([name]) => shapingFlag.test(name))),
    'skr-request-timeout': defaultOf(pacingFlags.flags['skr-request-timeout']),
    'self-signed-cert-renew-buffer': defaultOf(watcherFlags.flags['self-signed-cert-renew-buffer']),
  });

export const settingsOf = (flags: KymaFlags): Omit<KymaSettings, 'windows'> => ({
  remote: flags['in-kcp-mode'],
  shard: flags.shard,
  scope: flags['is-kyma-managed'] ? controlPlaneNamespace : undefined,
  syncNamespace: flags['sync-namespace'],
  pullSecret: flags['skr-image-pull-secret'] || undefined,
  restrictedModules: flags['restricted-default-modules'],
  statusManager: flags['is-kyma-managed'] ? managers.lifecycle : 'unmanaged-kyma',
  purge: flags['enable-purge-finalizer']
    ? { afterMs: flags['purge-finalizer-timeout'], skip: flags['skip-finalizer-purging-for'] }
    : undefined,
  failAfterMs: flags['workload-failure-after'],
  spreadMs: flags['module-upgrade-rollout-max-delay'],
  digest: shapingDigest(flags),
});
