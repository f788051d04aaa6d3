import { commandLine, quote } from '../../../../lib/shell.js';
import { embeddedTrust, kubeconfigOf } from '../control-plane/kubeconfig.js';
import { asFlags } from '../control-plane/pod.js';
import type { KubeletSettings } from '../types.js';
import { clusterDomain } from './coredns.js';
import type { JoinSettings, Machine } from './machines.js';

const folder = '/var/lib/kubelet';

/** The Shoot's fields that a kubelet's configuration has under the same name. */
const honoured = [
  'maxPods',
  'protectKernelDefaults',
  'registryBurst',
  'registryPullQPS',
  'seccompDefault',
  'serializeImagePulls',
  'streamingConnectionIdleTimeout',
];

const kubeletConfiguration = (clusterDns: string, settings: KubeletSettings = {}): object => ({
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  ...Object.fromEntries(honoured.map((field) => [field, settings[field]])),
  authentication: {
    anonymous: { enabled: false },
    webhook: { enabled: true },
    x509: { clientCAFile: `${folder}/ca.crt` },
  },
  authorization: { mode: 'Webhook' },
  clusterDNS: [clusterDns],
  clusterDomain,
  rotateCertificates: true,
  serverTLSBootstrap: true,
});

/**
 * A script for `sh` that writes the kubelet's files and runs it. The token is written by a built-in command,
 * so it shows in no process's arguments.
 */
export function joinScript(
  settings: JoinSettings,
  { node, address }: Machine,
  token: string,
  expiresAt: Date,
): string {
  const identity = `${settings.shootId}/${node}`;
  const { server, caBundle, kubeletCaBundle, clusterDns, kubelet } = settings;
  const servers = [{ name: 'shoot', url: server }];
  const flags = asFlags({
    config: `${folder}/config.yaml`,
    'config-dir': `${folder}/config.d`,
    'bootstrap-kubeconfig': `${folder}/bootstrap.kubeconfig`,
    kubeconfig: `${folder}/kubeconfig`,
    'hostname-override': node,
    'node-ip': address,
  });
  const files = {
    joined: identity,
    'ca.crt': kubeletCaBundle,
    'bootstrap.kubeconfig': JSON.stringify(
      kubeconfigOf({ servers, trust: embeddedTrust(caBundle), user: { token } }),
    ),
    'config.yaml': JSON.stringify(kubeletConfiguration(clusterDns, kubelet)),
    run: `#!/bin/sh\nexec ${commandLine('kubelet', ...flags)}`,
  };
  return [
    '#!/bin/sh',
    `# Run this as root on ${address}. It holds a token that works once.`,
    'set -e',
    'refuse() { echo "Nothing was changed: $1." >&2; exit 1; }',
    `[ "$(date +%s)" -lt ${Math.floor(expiresAt.getTime() / 1000)} ] || refuse 'the token has expired'`,
    "command -v kubelet > /dev/null || refuse 'kubelet is not on PATH'",
    "! pgrep -x kubelet > /dev/null 2>&1 || refuse 'a kubelet is running'",
    `[ ! -e ${folder}/pki ] || [ "$(cat ${folder}/joined 2> /dev/null)" = ${quote(identity)} ] ||`,
    `  refuse '${folder} belongs to another node or cluster'`,
    `mkdir -p ${folder}/config.d`,
    `cd ${folder}`,
    '# A machine that joins again starts with no certificates.',
    'rm -rf kubeconfig pki',
    ...Object.entries(files).map(
      ([name, text]) => `(umask 077; ${commandLine('printf', '%s\\n', text.trim())} > ${name})`,
    ),
    'chmod u+x run',
    'exec ./run',
    '',
  ].join('\n');
}
