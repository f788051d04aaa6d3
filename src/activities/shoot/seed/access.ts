import { createPublicKey } from 'node:crypto';
import { dump } from 'js-yaml';
import { describe, kinds, secretData } from '../../../lib/kube/objects.js';
import {
  httpsUrlOf,
  loadBalancerOf,
  type Service,
} from '../../../operations/shoot/rules/control-plane/addresses.js';
import { apiServiceId } from '../../../operations/shoot/rules/control-plane/api-server.js';
import { adminGroups, gardenerClient } from '../../../operations/shoot/rules/control-plane/certificates.js';
import {
  embeddedTrust,
  embeddedUser,
  kubeconfigOf,
} from '../../../operations/shoot/rules/control-plane/kubeconfig.js';
import { accessObjectsOf } from '../../../operations/shoot/rules/control-plane/roles.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import { apiHostOf } from '../../../operations/shoot/rules/names.js';
import { accessFromText } from '../../../lib/kube/access.js';
import { connect } from '../../../lib/kube/client.js';
import { ApiError } from '../../../lib/kube/errors.js';
import { ClientPool } from '../../../lib/kube/pool.js';
import type { ClientOptions } from '../../../lib/kube/types.js';
import { describeCertificate, generateKey, issue } from '../../../lib/pki/index.js';
import { digestOf } from '../../../lib/digest.js';
import { PawlError } from '../../../lib/errors.js';
import { grantAdmin, internalAccessName, readInternalAccess } from './admin-credentials.js';
import { asPawl, type SeedContext } from './common.js';
import { madeFromKeys } from './secrets-in-use.js';
import { pairIn, ShootPki } from './shoot-pki.js';
import type { ShootAccess, ShootDescription, ShootNames } from './types.js';
import { applyViewerRole } from './viewer-role.js';
import { readLoadBalancer, readWorkload } from './workloads.js';

const bootstrapLifetimeMs = 10 * 60_000;

export function createAccess(context: SeedContext, clientOptions: ClientOptions = {}): ShootAccess {
  const { seed, settings } = context;
  const pool = new ClientPool({ circuitBreaker: false, ...clientOptions });
  const urlOf = (host: string): string => httpsUrlOf(host, settings.apiServerPort);

  /** Dials the load balancer, because Pawl may run outside the seed and the DNS records may not exist yet. */
  async function directKubeconfig(
    shoot: ShootNames,
    bundle: string,
    user: Record<string, string>,
  ): Promise<string> {
    const id = apiServiceId(shoot.technicalId);
    const service = await seed.get<Service>(id);
    const [host, port] = [loadBalancerOf(service), service?.spec.ports[0]?.port];
    if (!host || !port) throw new PawlError('Unreachable', `${describe(id)} has no load balancer address`);
    const server = { name: shoot.technicalId, url: httpsUrlOf(host, port), tlsServerName: id.metadata.name };
    return JSON.stringify(kubeconfigOf({ servers: [server], trust: embeddedTrust(bundle), user }));
  }

  /** Uses a short-lived certificate, because the rights of `system:masters` cannot be revoked. */
  async function applyRoles(shoot: ShootDescription, pki: ShootPki): Promise<void> {
    const pair = await issue(pki.trust('ca-client').newest, {
      commonName: 'gardener.cloud:system:bootstrap',
      organizations: ['system:masters'],
      usages: ['client'],
      lifetimeMs: bootstrapLifetimeMs,
    });
    const kubeconfig = await directKubeconfig(shoot, pki.bundleText('ca'), embeddedUser(pair));
    const client = connect(accessFromText(kubeconfig), clientOptions);
    try {
      for (const object of accessObjectsOf(shoot)) await client.apply(object, asPawl);
      if (!shoot.deleting) await applyViewerRole(client, shoot);
    } catch (error) {
      // A deletion ignores refusals, as it is about to remove any webhook that causes them. The roles exist
      // since the creation, and any answer but 401 shows that the certificate was accepted.
      if (!(shoot.deleting && error instanceof ApiError && error.status !== 401)) throw error;
    } finally {
      await client.close();
    }
  }

  async function writeSecrets(shoot: ShootDescription, pki: ShootPki): Promise<void> {
    const certificate = await pki.certificate(gardenerClient);
    const annotations = {
      [madeFromKeys.certificate]: certificate.metadata.name,
      [madeFromKeys.signer]: pki.trust(gardenerClient.authority)[gardenerClient.signer].secretName,
    };
    const hosts = {
      [internalAccessName]: `kube-apiserver.${shoot.technicalId}.svc.cluster.local`,
      gardener: apiHostOf(shoot.internalDomain.domain),
    };
    for (const [name, host] of Object.entries(hosts)) {
      const kubeconfig = kubeconfigOf({
        servers: [{ name: shoot.technicalId, url: urlOf(host) }],
        trust: embeddedTrust(pki.bundleText('ca')),
        user: embeddedUser(pairIn(certificate, 'tls')),
      });
      const metadata = { name, namespace: shoot.technicalId, annotations };
      await seed.apply(
        { ...kinds.Secret, metadata, data: secretData({ kubeconfig: JSON.stringify(kubeconfig) }) },
        asPawl,
      );
    }
  }

  return {
    urlOf,

    async deploy(shoot) {
      const pki = await ShootPki.open(context, shoot);
      // Apply the roles first, which proves that the API server trusts the CA that the Secrets will use.
      if (replicasOf(await readWorkload(seed, shoot, 'kube-apiserver')) > 0) await applyRoles(shoot, pki);
      await writeSecrets(shoot, pki);
    },

    async connect(shoot) {
      const { bundle, user } = await readInternalAccess(seed, shoot);
      return pool.get(await directKubeconfig(shoot, bundle, user));
    },

    async mintKubeconfig(shoot, request) {
      const key = await generateKey();
      const admin = { ...request, group: adminGroups.system, publicKey: createPublicKey(key) };
      const { certificate, ...parts } = await grantAdmin(context, shoot, admin);
      return {
        kubeconfig: dump(kubeconfigOf({ ...parts, user: embeddedUser({ certificate, key }) }), {
          lineWidth: -1,
        }),
        expiresAt: describeCertificate(certificate).notAfter,
      };
    },

    async kubeconfigRevision(shoot) {
      const { bundle, signerName } = await readInternalAccess(seed, shoot);
      return digestOf([bundle, signerName, settings.bypassDns && (await readLoadBalancer(seed, shoot))]);
    },
  };
}
