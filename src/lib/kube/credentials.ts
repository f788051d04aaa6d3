import { execFile } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { createSecureContext } from 'node:tls';
import { promisify } from 'node:util';
import type { Cluster, User } from '@kubernetes/client-node/dist/config_types.js';
import { PawlError } from '../errors.js';
import { codeOf, invalidKubeconfig } from './errors.js';
import type { ClusterAccess, Credentials } from './types.js';

/** As in client-go: a rotated file is picked up within a minute, long before the old token expires. */
const rereadMs = 60_000;
const expiryMarginMs = 10_000;
const pluginTimeoutMs = 30_000;

export interface Login extends User {
  tokenFile?: string;
}

interface ExecConfig {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  provideClusterInfo?: boolean;
}

interface ExecStatus {
  token?: string;
  clientCertificateData?: string;
  clientKeyData?: string;
  expirationTimestamp?: string;
}

interface Loaded {
  credentials: Credentials;
  expiresAt: number;
}

/** Concurrent callers share one load, so a burst of 401 responses causes only one reload. */
export function refreshingCredentials(cluster: Cluster, user: Login): ClusterAccess['credentials'] {
  let current: Loaded | undefined;
  let loading: Promise<Loaded> | undefined;
  return async (rejected) => {
    if (!current || current.credentials === rejected || Date.now() >= current.expiresAt) {
      loading ??= load(cluster, user).finally(() => (loading = undefined));
      current = await loading;
    }
    return current.credentials;
  };
}

export const decodeData = (data: string | undefined): string | undefined =>
  data ? Buffer.from(data, 'base64').toString() : undefined;

/** OpenSSL silently skips a broken CA, and the failure would then look like a network fault. */
export function checkTls({ ca, cert, key }: Omit<Credentials, 'headers'>): void {
  try {
    if (ca !== undefined) new X509Certificate(ca);
  } catch {
    throw invalidKubeconfig('the certificate authority is not a PEM certificate');
  }
  try {
    if (cert !== undefined && key !== undefined) createSecureContext({ cert, key });
  } catch (error) {
    throw invalidKubeconfig(`the client certificate and key are not a matching PEM pair (${codeOf(error)})`);
  }
}

async function load(cluster: Cluster, user: Login): Promise<Loaded> {
  const plugin = user.exec ? await runPlugin(user.exec as ExecConfig, cluster) : {};
  const tls = {
    ca: decodeData(cluster.caData) ?? (await read('certificate-authority', cluster.caFile)),
    cert:
      plugin.clientCertificateData ??
      decodeData(user.certData) ??
      (await read('client-certificate', user.certFile)),
    key: plugin.clientKeyData ?? decodeData(user.keyData) ?? (await read('client-key', user.keyFile)),
  };
  checkTls(tls);

  const headers: Record<string, string> = {};
  const token = ((await read('tokenFile', user.tokenFile)) ?? user.token ?? plugin.token)?.trim();
  if (token) headers.authorization = `Bearer ${token}`;
  else if (user.authProvider) headers.authorization = await askAuthProvider(cluster, user);
  else if (user.username) {
    headers.authorization = `Basic ${Buffer.from(`${user.username}:${user.password ?? ''}`).toString('base64')}`;
  }
  if (user.impersonateUser) headers['impersonate-user'] = user.impersonateUser;
  if (Object.values(headers).some((value) => /[^ -~]/.test(value))) {
    throw invalidKubeconfig('the token or user name has a line break or a character outside ASCII');
  }
  return { credentials: { ...tls, headers }, expiresAt: expiryOf(cluster, user, plugin) };
}

function expiryOf(cluster: Cluster, user: Login, plugin: ExecStatus): number {
  if (user.exec) {
    const left = Date.parse(plugin.expirationTimestamp ?? '') - Date.now();
    return Number.isNaN(left) ? Infinity : Date.now() + Math.max(left / 2, left - expiryMarginMs);
  }
  const canChange = user.tokenFile ?? user.certFile ?? user.keyFile ?? cluster.caFile ?? user.authProvider;
  return canChange ? Date.now() + rereadMs : Infinity;
}

async function read(field: string, path: string | undefined): Promise<string | undefined> {
  if (!path) return undefined;
  return readFile(path, 'utf8').catch((error: unknown) => {
    throw invalidKubeconfig(`cannot read the file named by ${field} (${codeOf(error)})`);
  });
}

/**
 * Replaces the library's plugin runner, which has no deadline, does not set KUBERNETES_EXEC_INFO and puts the
 * plugin's output into its errors.
 */
async function runPlugin(exec: ExecConfig, cluster: Cluster): Promise<ExecStatus> {
  const failure = (cause: string): PawlError =>
    new PawlError('Unauthorized', `the kubeconfig's exec plugin ${cause}`);
  const clusterInfo = {
    server: cluster.server,
    'certificate-authority-data': cluster.caData,
    'tls-server-name': cluster.tlsServerName,
  };
  const spec = { interactive: false, cluster: exec.provideClusterInfo ? clusterInfo : undefined };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify({ apiVersion: exec.apiVersion, kind: 'ExecCredential', spec }),
  };
  const running = promisify(execFile)(exec.command, exec.args ?? [], {
    env,
    timeout: pluginTimeoutMs,
    killSignal: 'SIGKILL',
  });
  running.child.stdin?.end();
  const { stdout } = await running.catch((error: { killed?: boolean }) => {
    throw failure(
      error.killed ? `ran for over ${pluginTimeoutMs / 1000} s` : `failed (code ${codeOf(error)})`,
    );
  });
  try {
    const { status } = JSON.parse(stdout) as { status: ExecStatus };
    if (status.token || status.clientCertificateData) return status;
  } catch {
    // The parser's error is dropped, because it would quote output that may hold a token.
  }
  throw failure('printed no ExecCredential with a token or a certificate');
}

async function askAuthProvider(cluster: Cluster, user: User): Promise<string> {
  // This module is loaded on demand, because it imports every generated model.
  const { KubeConfig } = await import('@kubernetes/client-node/dist/config.js');
  const config = new KubeConfig();
  config.loadFromClusterAndUser(cluster, user);
  const options: { headers: Record<string, string> } = { headers: {} };
  await config.applyToHTTPSOptions(options).catch(() => undefined);
  const header = options.headers.Authorization;
  if (!header) throw new PawlError('Unauthorized', "the kubeconfig's auth-provider gave no token");
  return header;
}
