import { kymaKinds } from '../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData, secretText } from '../../src/lib/kube/objects.js';
import { gatewaySecretId, istioKinds, rootSecretId } from '../../src/operations/watcher/rules/names.js';
import type { KubeClient } from '../../src/lib/kube/types.js';
import { createAuthority, describeCertificate, splitBundle } from '../../src/lib/pki/index.js';
import { installCrds } from '../../src/process/install.js';
import { upstream } from './upstream.js';

export { gatewaySecretId, rootSecretId };
export const asTest = { manager: 'test' };
export const DAY = 86_400_000;

export const secretIdOf = (kymaName: string) => idOf(kinds.Secret, `${kymaName}-webhook-tls`, 'istio-system');
export const certificateIdOf = (kymaName: string, apiVersion = 'cert-manager.io/v1') =>
  idOf({ apiVersion, kind: 'Certificate' }, `${kymaName}-webhook-tls`, 'istio-system');
export const watcherIdOf = (name: string) => idOf(kymaKinds.Watcher, name, 'kcp-system');

/** Lifecycle Manager's CRDs, cert-manager's and Istio's, and Pawl's own for the other kinds. */
export async function installUpstreamCrds(client: KubeClient) {
  await Promise.all(
    ['kyma/crds', 'kyma/third-party-crds'].map((path) => installCrds(client, upstream(path))),
  );
  await installCrds(client);
}

export const gateway = ({
  name = 'klm-watcher',
  label = 'default',
  host = '127.0.0.1',
  credentialName = 'klm-istio-gateway',
} = {}) => ({
  ...istioKinds.Gateway,
  metadata: { name, namespace: 'kcp-system', labels: { 'operator.kyma-project.io/watcher-gateway': label } },
  spec: {
    servers: [
      {
        hosts: [host],
        port: { name: 'https', number: 443, protocol: 'HTTPS' },
        tls: { mode: 'MUTUAL', credentialName },
      },
    ],
  },
});

/** Puts a new CA in the root Secret, as its issuer or an operator would. */
export async function replaceRoot(client: KubeClient, request = {}) {
  const names = { commonName: 'klm-watcher-selfsigned-ca', ips: ['127.0.0.1'] };
  const pair = await createAuthority({ ...names, lifetimeMs: 90 * DAY, ...request });
  const data = secretData({ 'tls.crt': pair.certificate, 'tls.key': pair.key, 'ca.crt': pair.certificate });
  await client.apply({ ...rootSecretId, type: 'kubernetes.io/tls', data }, asTest);
  return pair;
}

export async function readTls(client: KubeClient, id) {
  const secret = await client.get(id);
  const [certificate, key, ca] = ['tls.crt', 'tls.key', 'ca.crt'].map((name) => secretText(secret, name));
  if (!certificate) throw new Error(`${id.metadata.name} holds no certificate`);
  return { secret, certificate, key, ca, bundle: splitBundle(ca), ...describeCertificate(certificate) };
}

/** The samples of one metric, as `{labels} value`. */
export async function samplesOf(url: string, name: string) {
  const lines = (await (await fetch(url)).text()).split('\n');
  return lines.filter((line) => line.split(/[{ ]/)[0] === name).map((line) => line.slice(name.length).trim());
}
