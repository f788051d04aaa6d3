import { statSync } from 'node:fs';
import semver from 'semver';
import { parseAddress } from '../../lib/address.js';
import { PawlError } from '../../lib/errors.js';
import { flagsByName, type FlagName, type Flags } from './tables.js';
import { certManagements } from '../../operations/watcher/flags.js';

/** Names what is wrong, if anything is. */
type Rule = (flags: Flags) => string | false | undefined;

type NamesOf<T> = { [Name in FlagName]: Flags[Name] extends T ? Name : never }[FlagName];

const within =
  (name: NamesOf<number>, least: number, most: number): Rule =>
  (flags) =>
    (flags[name] < least || flags[name] > most) && `--${name} must be between ${least} and ${most}`;

const positive =
  (name: NamesOf<number>): Rule =>
  (flags) =>
    flags[name] <= 0 && `--${name} must be above 0`;

const bindAddress =
  (name: NamesOf<string>): Rule =>
  (flags) =>
    !['', '0'].includes(flags[name]) && !parseAddress(flags[name]) && `--${name} must be [host]:port`;

const isModuleName = (name: string): boolean => name.length <= 64 && /^[a-z]{3,}(-[a-z]{3,})*$/.test(name);

/** Lifecycle Manager's rules come first, in its order. */
const rules: Rule[] = [
  (flags) =>
    flags['enable-kcp-watcher'] &&
    !flags['skr-watcher-image-tag'] &&
    'runtime watcher image tag is not provided: give --skr-watcher-image-tag, or --enable-kcp-watcher=false',
  (flags) =>
    flags['enable-kcp-watcher'] &&
    !flags['skr-watcher-image-registry'] &&
    'runtime watcher image registry is not provided: --skr-watcher-image-registry is empty',
  ({ 'skr-watcher-path': path, 'enable-kcp-watcher': watching }) =>
    watching &&
    path !== '' &&
    !statSync(path, { throwIfNoEntry: false })?.isDirectory() &&
    `--skr-watcher-path ${path} is not a directory`,
  (flags) =>
    flags['leader-election-renew-deadline'] >= flags['leader-election-lease-duration'] &&
    '--leader-election-renew-deadline must be less than --leader-election-lease-duration',
  (flags) => flags['self-signed-cert-key-size'] !== 4096 && '--self-signed-cert-key-size must be 4096',
  within('manifest-requeue-jitter-percentage', 0, 1),
  within('manifest-requeue-jitter-probability', 0, 1),
  (flags) =>
    !certManagements.some((known) => known === flags['cert-management']) &&
    `--cert-management must be one of ${certManagements.join(', ')}`,
  (flags) =>
    flags['oci-registry-host'] !== '' &&
    flags['oci-registry-cred-secret'] !== '' &&
    'give only one of --oci-registry-host and --oci-registry-cred-secret',
  (flags) => {
    const invalid = flags['restricted-default-modules'].find((name) => !isModuleName(name));
    return invalid && `--restricted-default-modules: ${JSON.stringify(invalid)} is not a module name`;
  },
  (flags) => {
    const [negative] =
      [...flagsByName].find(
        ([name, { type }]) => type === 'duration' && flags[name as NamesOf<number>] < 0,
      ) ?? [];
    return negative && `--${negative} must not be negative`;
  },
  positive('leader-election-retry-period'),
  (flags) =>
    flags['leader-elect'] &&
    flags['leader-election-retry-period'] >= flags['leader-election-renew-deadline'] &&
    '--leader-election-retry-period must be less than --leader-election-renew-deadline',
  positive('max-concurrent-fleet-runs'),
  positive('max-concurrent-activities'),
  positive('max-concurrent-waits'),
  positive('metrics-cleanup-interval'),
  positive('open-runs-interval'),
  (flags) =>
    !['', 'v1', 'v2'].includes(flags['skr-watcher-contract']) && '--skr-watcher-contract must be v1 or v2',
  positive('self-signed-cert-duration'),
  positive('builtin-ca-duration'),
  positive('ca-rotation-reissues-per-minute'),
  within('skr-webhook-service-port', 1, 65535),
  (flags) => flags['task-queue'] === '' && '--task-queue must not be empty',
  bindAddress('metrics-bind-address'),
  bindAddress('health-probe-bind-address'),
  bindAddress('pprof-bind-address'),
  bindAddress('kyma-skr-listener-bind-address'),
  bindAddress('manifest-skr-listener-bind-address'),
  ({ 'listener-address': address }) =>
    address !== '' && !parseAddress(address)?.host && '--listener-address must be host:port',
  (flags) => flags['enable-shoots'] && !flags['seed-name'] && '--enable-shoots needs --seed-name',
  positive('shoot-sync-period'),
  positive('shoot-health-interval'),
  positive('shoot-api-server-replicas'),
  positive('shoot-certificate-validity'),
  within('shoot-api-server-port', 1, 65535),
  positive('max-concurrent-package-establishers'),
  positive('package-sweep-interval'),
  positive('package-certificate-validity'),
  (flags) =>
    !semver.valid(flags['crossplane-version']) && '--crossplane-version must be a version such as 2.3.4',
  positive('kyma-kubeconfig-validity'),
  within('kyma-kubeconfig-rotation-ratio', 0.01, 1),
  (flags) =>
    !parseAddress(flags['webhook-bind-address'])?.port && '--webhook-bind-address must be [host]:port',
  within('webhook-service-port', 1, 65535),
  ({ 'webhook-pod-selector': labels }) =>
    (labels.length === 0 || !labels.every((label) => /^[-\w./]+=[-\w.]+$/.test(label))) &&
    '--webhook-pod-selector must be key=value[,key=value]',
  ({ 'webhook-url': url }) =>
    url !== '' && !/^https:\/\/[^\s/?#@]+\/?$/.test(url) && '--webhook-url must be https://host[:port]',
  (flags) =>
    flags['webhook-owner'] !== '' &&
    !(flags['enable-webhooks'] && flags['enable-webhook-wiring']) &&
    '--webhook-owner needs --enable-webhooks and --enable-webhook-wiring',
];

/** Throws for the first rule that is broken. The process then exits with 1. */
export function validateFlags(flags: Flags): void {
  for (const rule of rules) {
    const problem = rule(flags);
    if (problem) throw new PawlError('InvalidFlag', problem, { retryable: false });
  }
}
