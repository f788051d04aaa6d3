import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { controlPlaneNamespace } from '../kyma/rules/names.js';
import { describe, idOf } from '../../lib/kube/objects.js';
import { issuerApiOf, type IssuerApi } from './rules/certificates.js';
import { dialledAddress, schemeOf, type Gateway } from './rules/gateway.js';
import { istioKinds } from './rules/names.js';
import { type WatcherRelease, watcherReleaseOf } from './rules/release.js';
import { shippedResources } from './rules/resources.js';
import { contractOf } from './rules/runtime-objects.js';
import type { AuthoritySettings, CertificateSettings, RuntimeSettings } from './rules/settings.js';
import { decodeText, parseManifests } from '../../lib/kube/yaml.js';
import { classOf, messageOf, PawlError, withContext } from '../../lib/errors.js';
import { gateOf } from './ca-gate.js';
import type { Environment } from '../../engine/definition.js';
import type { KymaFlags } from '../kyma/flags.js';

type Sources = Pick<Environment<KymaFlags>, 'flags' | 'controlPlane'>;

export interface WatcherSettings {
  /** Where Kymas and Watchers are; undefined for all namespaces. */
  namespace: string | undefined;
  /** Undefined for the built-in issuer. */
  issuerApi: IssuerApi | undefined;
  certificates: CertificateSettings;
  authority: AuthoritySettings;
  runtime: RuntimeSettings;
}

/** Given an address to dial, the Gateway only tells the rotation scheme, and need not be there at all. */
async function readGateway({ flags, controlPlane }: Sources): Promise<Gateway | undefined> {
  const id = idOf(istioKinds.Gateway, flags['istio-gateway-name'], flags['istio-gateway-namespace']);
  const isOptional = flags['listener-address'] !== '';
  const gateway = await controlPlane.get<Gateway>(id).catch((error: unknown) => {
    if (isOptional && classOf(error) === 'Forbidden') return undefined;
    throw withContext(`cannot read ${describe(id)}`, error);
  });
  if (gateway || isOptional) return gateway;
  const advice = 'create it, or give --listener-address, or --enable-kcp-watcher=false';
  throw new PawlError('InvalidGateway', `${describe(id)} does not exist: ${advice}`);
}

async function readResources(directory: string): Promise<Pick<RuntimeSettings, 'resources' | 'contract'>> {
  if (directory === '') return { resources: shippedResources, contract: contractOf(shippedResources) };
  const file = join(directory, 'resources.yaml');
  try {
    const resources = parseManifests(decodeText(await readFile(file)));
    return { resources, contract: contractOf(resources) };
  } catch (error) {
    throw new PawlError('InvalidFlag', `--skr-watcher-path: ${file}: ${messageOf(error)}`, { cause: error });
  }
}

function imageOf(flags: KymaFlags): string {
  const repository = flags['watcher-dev-registry']
    ? 'europe-docker.pkg.dev/kyma-project/dev/runtime-watcher'
    : `${flags['skr-watcher-image-registry'].replace(/\/+$/, '')}/${flags['skr-watcher-image-name']}`;
  return `${repository}:${flags['skr-watcher-image-tag']}`;
}

const limitsOf = (flags: KymaFlags): RuntimeSettings['limits'] => ({
  cpu: flags['skr-webhook-cpu-limits'],
  memory: flags['skr-webhook-memory-limits'],
});

export async function readWatcherRelease(flags: KymaFlags): Promise<WatcherRelease> {
  const { resources } = await readResources(flags['skr-watcher-path']);
  return watcherReleaseOf({ image: imageOf(flags), limits: limitsOf(flags), resources });
}

/** Reads the Gateway and the watcher's resources. A failure here stops the process from starting. */
export async function readWatcherSettings(environment: Sources): Promise<WatcherSettings> {
  const { flags } = environment;
  const { resources, contract } = await readResources(flags['skr-watcher-path']);
  const gateway = await readGateway(environment);
  const address = dialledAddress(
    flags['listener-address'] || (gateway ?? ''),
    flags['listener-port-overwrite'],
  );
  const issuerApi = issuerApiOf(flags['cert-management']);
  const builtin = {
    lifetimeMs: flags['builtin-ca-duration'],
    renewBeforeMs: flags['builtin-ca-renew-before'],
  };
  const scheme = schemeOf(gateway);
  return {
    namespace: flags['is-kyma-managed'] ? controlPlaneNamespace : undefined,
    issuerApi,
    certificates: {
      namespace: flags['istio-namespace'],
      syncNamespace: flags['sync-namespace'],
      additionalDnsNames: flags['additional-dns-names'],
      lifetimeMs: flags['self-signed-cert-duration'],
      renewBeforeMs: flags['self-signed-cert-renew-before'],
      keySize: flags['self-signed-cert-key-size'],
      issuer: {
        name: flags['self-signed-cert-issuer-name'],
        namespace: flags['self-signed-cert-issuer-namespace'],
      },
    },
    authority: {
      scheme,
      host: address.host,
      gracePeriodMs: flags['istio-gateway-server-cert-switch-grace-period'],
      gate: gateOf(flags, scheme),
      builtin: issuerApi ? undefined : builtin,
    },
    runtime: {
      resources,
      contract: (['v1', 'v2'] as const).find((given) => given === flags['skr-watcher-contract']) ?? contract,
      syncNamespace: flags['sync-namespace'],
      shard: flags.shard,
      gateway: address,
      image: imageOf(flags),
      limits: limitsOf(flags),
      servicePort: flags['skr-webhook-service-port'],
      pullSecret: flags['skr-image-pull-secret'] || undefined,
      goDebug: process.env.GODEBUG || undefined,
    },
  };
}
