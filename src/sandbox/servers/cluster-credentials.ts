import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { idOf } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { createAuthority, generateKey, issue } from '../../lib/pki/index.js';
import { loopback } from '../host/ports.js';

/** Both may do everything. Pawl is not among the masters, whom priority and fairness exempts. */
const groupsOf = { admin: ['system:masters'], pawl: [] };
const rbacGroup = 'rbac.authorization.k8s.io';
export const pawlBinding: KubeObject = {
  ...idOf({ apiVersion: `${rbacGroup}/v1`, kind: 'ClusterRoleBinding' }, 'sandbox:pawl'),
  roleRef: { apiGroup: rbacGroup, kind: 'ClusterRole', name: 'cluster-admin' },
  subjects: [{ apiGroup: rbacGroup, kind: 'User', name: 'pawl' }],
};

const lifetimeMs = 10 * 365 * 24 * 3600_000;

/** Writes a cluster's keys and certificates into `dir`, unless an earlier run has. */
export async function ensureCredentials(dir: string, cluster: string): Promise<void> {
  if (existsSync(join(dir, 'ca.crt'))) return;
  await mkdir(dir, { recursive: true });
  const write = (file: string, text: string): Promise<void> =>
    writeFile(join(dir, file), text, { mode: 0o600 });

  const authority = await createAuthority({ commonName: `pawl-sandbox-${cluster}`, lifetimeMs });
  const subjects = [
    { commonName: 'server', dnsNames: ['localhost'], ips: [loopback] },
    ...Object.entries(groupsOf).map(([commonName, organizations]) => ({ commonName, organizations })),
  ];
  for (const subject of subjects) {
    const { certificate, key } = await issue(authority, { ...subject, lifetimeMs });
    await write(`${subject.commonName}.crt`, certificate);
    await write(`${subject.commonName}.key`, key);
  }
  await write('service-accounts.key', await generateKey());
  // Last, because its presence says that the set is whole.
  await write('ca.crt', authority.certificate);
}

export async function kubeconfigFor(
  dir: string,
  { name, server, user }: { name: string; server: string; user: keyof typeof groupsOf },
): Promise<string> {
  const data = (file: string): Promise<string> => readFile(join(dir, file), 'base64');
  const credentials = {
    'client-certificate-data': await data(`${user}.crt`),
    'client-key-data': await data(`${user}.key`),
  };
  return dump(
    {
      apiVersion: 'v1',
      kind: 'Config',
      clusters: [{ name, cluster: { server, 'certificate-authority-data': await data('ca.crt') } }],
      users: [{ name: `${name}-${user}`, user: credentials }],
      contexts: [{ name, context: { cluster: name, user: `${name}-${user}` } }],
      'current-context': name,
    },
    { lineWidth: -1 },
  );
}
