// The real Lifecycle Manager as a plain process beside a sandbox. Its issuer and its gateway are stand-ins.
import { existsSync } from 'node:fs';
import { cp } from 'node:fs/promises';
import { join } from 'node:path';
import { applyInStages } from '../../../src/lib/kube/apply/index.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import type { KubeClient } from '../../../src/lib/kube/types.js';
import { certManager } from '../../../src/operations/watcher/rules/certificates.js';
import { installCrds } from '../../../src/process/install.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { answersOk, flagsOf } from '../../../src/sandbox/servers/server.js';
import type { RunFlags, Sandbox } from '../../../src/sandbox/types.js';
import { standInIssuer } from '../../../src/sandbox/watcher/issuer.js';
import { asTest, gateway, gatewaySecretId, rootSecretId } from '../../support/watcher.js';
import { startGateway } from './gateway.js';
import { binary, objectsIn, source } from './peers.js';

const name = 'lifecycle-manager';

function whyNot() {
  if (!process.env.PAWL_PEERS) return 'PAWL_PEERS is not set';
  if (!existsSync(binary(name))) return `${binary(name)} is not there`;
  if (process.getuid?.() !== 0) return "Lifecycle Manager's watcher listens on port 443, which needs root";
}
export const whyNoLifecycleManager = whyNot();

/** For a sandbox's `install`: Lifecycle Manager's CRDs and those that it needs, and Pawl's for other kinds. */
export async function installLifecycleManagerCrds(client: KubeClient) {
  const files = ['cert-manager-v1.10.1', 'istio-v1.17.1'].map((each) =>
    source(name, `config/samples/tests/crds/${each}.crds.yaml`),
  );
  const needed = (await Promise.all(files.map(objectsIn)))
    .flat()
    .filter(({ metadata }) => /^(certificates|issuers|gateways|virtualservices)\./.test(metadata.name));
  await applyInStages(client, needed, asTest);
  await installCrds(client, source(name, 'config/crd/bases'));
  await installCrds(client);
}

/** What outlives one process: the issuer, the CA, the gateway and the listener's address. */
async function prepare(sandbox: Sandbox) {
  const { client } = sandbox.controlPlane;
  // It looks for the watcher's objects beside its binary's folder, after following links.
  const home = join(sandbox.dir, name);
  await cp(binary(name), join(home, 'bin', name));
  await cp(source(name, 'skr-webhook'), join(home, 'skr-webhook'), { recursive: true });

  await standInIssuer('cert-manager').start(sandbox);
  const { name: secretName, namespace } = rootSecretId.metadata;
  const names = { commonName: 'klm-watcher-selfsigned-ca', ipAddresses: [loopback] };
  const spec = { ...names, isCA: true, secretName, issuerRef: { name: 'klm-watcher-root' } };
  await client.apply({ ...idOf(certManager.kind, 'klm-watcher-serving', namespace), spec }, asTest);

  const listenerPort = await sandbox.ports.any();
  const { port } = await startGateway({ client, reachService: async () => listenerPort }, sandbox.signal);
  await client.apply(gateway(), asTest);

  const listenerAddress = `${loopback}:${listenerPort}`;
  const flags: RunFlags = {
    'leader-elect': false,
    'oci-registry-host': sandbox.registry.url,
    'cert-management': certManager.kind.apiVersion,
    'kyma-skr-listener-bind-address': listenerAddress,
    'listener-port-overwrite': port,
    // Without one it asks for an empty name, which the stand-in issuer refuses.
    'additional-dns-names': 'localhost',
    'skr-watcher-image-registry': 'stand-in.invalid',
    'skr-watcher-image-tag': 'stand-in',
    // A sandbox gives these to Pawl for a listener with no gateway.
    ...{ 'listener-address': undefined, 'listener-mtls': undefined, 'skr-webhook-service-port': undefined },
  };
  return { home, listenerAddress, flags };
}

const prepared = new WeakMap<object, ReturnType<typeof prepare>>();

/**
 * Resolves once it is ready, and can be called again after `stop`. The sandbox needs
 * `installLifecycleManagerCrds`. With the `flags` that it returns, Pawl takes its place.
 */
export async function startLifecycleManager(sandbox: Sandbox, moreFlags: RunFlags = {}) {
  const { controlPlane, ports } = sandbox;
  if (!prepared.has(controlPlane)) prepared.set(controlPlane, prepare(sandbox));
  const { home, listenerAddress, flags } = await prepared.get(controlPlane);
  const address = async () => `${loopback}:${await ports.any()}`;
  const probe = await address();
  const child = startChild({
    command: join(home, 'bin', name),
    args: flagsOf({
      ...flags,
      // By default it listens on every address.
      'metrics-bind-address': await address(),
      'pprof-bind-address': await address(),
      'health-probe-bind-address': probe,
      // It also waits this long between the steps of an install, by default 5 s.
      'failure-base-delay': '100ms',
      ...moreFlags,
    }),
    env: { KUBECONFIG: controlPlane.pawlKubeconfigPath, HOME: home, TMPDIR: home },
    logFile: sandbox.logFile(name),
  });
  sandbox.onStop(() => child.stop());
  await child.waitUntil(
    async () =>
      (await answersOk(`http://${probe}/readyz`)) && !!(await controlPlane.client.get(gatewaySecretId)),
    sandbox,
  );
  return { pid: child.pid, stop: child.stop, listenerAddress, flags };
}
