import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { newClusters, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import { messageOf, PawlError, withContext } from '../errors.js';
import { checkTls, decodeData, refreshingCredentials, type Login } from './credentials.js';
import { codeOf, invalidKubeconfig } from './errors.js';
import { isRecord } from '../json.js';
import type { ClusterAccess } from './types.js';
import { decodeText, parseYaml } from './yaml.js';

export type { ClusterAccess } from './types.js';

type Fields = Record<string, unknown>;

interface Kubeconfig {
  content: Fields;
  /** Relative paths in the kubeconfig are resolved against this directory. */
  directory: string;
}

export interface Surroundings {
  env?: NodeJS.ProcessEnv;
  serviceAccountDirectory?: string;
}

const fileFields = ['certificate-authority', 'client-certificate', 'client-key', 'tokenFile', 'token-file'];
const textFields = [
  ...fileFields,
  ...['certificate-authority-data', 'client-certificate-data', 'client-key-data'],
  ...['server', 'proxy-url', 'tls-server-name', 'token', 'username', 'password', 'as', 'namespace'],
];
const unsupportedFields = ['as-groups', 'as-uid', 'as-user-extra'];

/** Finds Pawl's own cluster in the given file, KUBECONFIG, the pod's account or ~/.kube/config, in order. */
export function ambientAccess(
  kubeconfigPath?: string,
  {
    env = process.env,
    serviceAccountDirectory = '/var/run/secrets/kubernetes.io/serviceaccount',
  }: Surroundings = {},
): ClusterAccess {
  if (kubeconfigPath) return fromFiles([kubeconfigPath]);
  if (env.KUBECONFIG) {
    const paths = env.KUBECONFIG.split(delimiter).filter((path) => existsSync(path));
    if (paths.length === 0) throw invalidKubeconfig(`no file of KUBECONFIG exists: ${env.KUBECONFIG}`);
    return fromFiles(paths);
  }
  if (env.KUBERNETES_SERVICE_HOST && existsSync(join(serviceAccountDirectory, 'token'))) {
    return inCluster(
      env.KUBERNETES_SERVICE_HOST,
      env.KUBERNETES_SERVICE_PORT ?? '443',
      serviceAccountDirectory,
    );
  }
  const home = join(env.HOME ?? homedir(), '.kube', 'config');
  if (existsSync(home)) return fromFiles([home]);
  throw new PawlError(
    'InvalidKubeconfig',
    `no cluster to talk to: pass --kubeconfig, set KUBECONFIG, run in a pod or create ${home}`,
  );
}

/** Parses an untrusted kubeconfig. Unless `allowLocal` is set, it may not run plugins or read local files. */
export const accessFromText = (
  text: string,
  { allowLocal = false }: { allowLocal?: boolean } = {},
): ClusterAccess => accessOf([{ content: parse(text), directory: process.cwd() }], allowLocal);

function fromFiles(paths: string[]): ClusterAccess {
  try {
    const configs = paths.map((path) => ({ content: parse(readText(path)), directory: dirname(path) }));
    return accessOf(configs, true);
  } catch (error) {
    throw withContext(paths.join(delimiter), error);
  }
}

function readText(path: string): string {
  try {
    return decodeText(readFileSync(path));
  } catch (error) {
    throw invalidKubeconfig(`cannot read the file (${codeOf(error)})`);
  }
}

function inCluster(host: string, port: string, directory: string): ClusterAccess {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespaceFile = join(directory, 'namespace');
  return {
    server,
    namespace: existsSync(namespaceFile) ? readText(namespaceFile).trim() : undefined,
    credentials: refreshingCredentials(
      { name: 'cluster', server, skipTLSVerify: false, caFile: join(directory, 'ca.crt') },
      { name: 'user', tokenFile: join(directory, 'token') },
    ),
  };
}

function parse(text: string): Fields {
  let documents: unknown[];
  try {
    documents = parseYaml(text);
  } catch (error) {
    throw invalidKubeconfig(messageOf(error));
  }
  const [content = {}] = documents;
  if (documents.length > 1) throw invalidKubeconfig('it holds several YAML documents');
  if (!isRecord(content)) throw invalidKubeconfig('it is not a YAML mapping; is it base64-encoded twice?');
  return content;
}

function accessOf(configs: Kubeconfig[], allowLocal: boolean): ClusterAccess {
  const current = configs.map(({ content }) => content['current-context']).find(Boolean);
  if (!current) throw invalidKubeconfig('it has no current-context');
  const context = entry(configs, 'context', current);
  const clusterFields = entry(configs, 'cluster', context.cluster);
  const userFields = context.user ? entry(configs, 'user', context.user) : {};
  checkFields({ ...clusterFields, ...userFields }, allowLocal);
  checkUrl('server', clusterFields.server, ['https:', 'http:']);
  if (clusterFields['proxy-url'])
    checkUrl('proxy-url', clusterFields['proxy-url'], ['https:', 'http:', 'socks5:']);

  // The library would read the token file only once. Pawl rereads it, because tokens rotate.
  const { tokenFile, 'token-file': dashedTokenFile, ...otherUserFields } = userFields;
  const cluster = newClusters([{ name: 'cluster', cluster: clusterFields }])[0]!;
  const user: Login = {
    ...newUsers([{ name: 'user', user: otherUserFields }])[0]!,
    tokenFile: (tokenFile ?? dashedTokenFile) as string | undefined,
  };
  if (Boolean(user.certData ?? user.certFile) !== Boolean(user.keyData ?? user.keyFile)) {
    throw invalidKubeconfig('a client certificate and its key must be given together');
  }
  checkTls({
    ca: decodeData(cluster.caData),
    cert: decodeData(user.certData),
    key: decodeData(user.keyData),
  });
  return {
    server: cluster.server,
    namespace: context.namespace as string | undefined,
    tlsServerName: cluster.tlsServerName,
    skipTlsVerify: cluster.skipTLSVerify,
    proxyUrl: cluster.proxyUrl,
    credentials: refreshingCredentials(cluster, user),
  };
}

/** As in kubectl, the first file that defines a name wins. Empty fields are left out. */
function entry(configs: Kubeconfig[], type: 'context' | 'cluster' | 'user', name: unknown): Fields {
  for (const { content, directory } of configs) {
    const entries = content[`${type}s`];
    const found: unknown = Array.isArray(entries)
      ? entries.find((each) => isRecord(each) && each.name === name)
      : undefined;
    if (!isRecord(found)) continue;
    const given = Object.entries(isRecord(found[type]) ? found[type] : {});
    const fields = Object.fromEntries(given.filter(([, value]) => value !== null && value !== ''));
    const notText = textFields.find((field) => typeof (fields[field] ?? '') !== 'string');
    if (notText) throw invalidKubeconfig(`${notText} is not text: put it in quotes`);
    return withPathsFrom(directory, fields);
  }
  throw invalidKubeconfig(`the current ${type} is not among its ${type}s`);
}

function withPathsFrom(directory: string, fields: Fields): Fields {
  const resolved = { ...fields };
  for (const field of fileFields) {
    if (typeof fields[field] === 'string') resolved[field] = resolve(directory, fields[field]);
  }
  const { exec } = fields;
  if (isRecord(exec) && typeof exec.command === 'string' && exec.command.includes('/')) {
    resolved.exec = { ...exec, command: resolve(directory, exec.command) };
  }
  return resolved;
}

function checkFields(fields: Fields, allowLocal: boolean): void {
  const local = ['exec', 'auth-provider', ...fileFields].find((field) => field in fields);
  if (local && !allowLocal) {
    const effect = fileFields.includes(local) ? 'is a file reference' : 'runs a plugin';
    throw invalidKubeconfig(`${local} ${effect}, which is not allowed in a kubeconfig from a Secret`);
  }
  // Ignoring impersonation fields would give Pawl different rights than the kubeconfig's author intended.
  const unsupported = unsupportedFields.find((field) => field in fields);
  if (unsupported) throw invalidKubeconfig(`${unsupported} is not supported`);
  if ('exec' in fields && !(isRecord(fields.exec) && typeof fields.exec.command === 'string')) {
    throw invalidKubeconfig('exec has no command');
  }
}

function checkUrl(field: string, value: unknown, protocols: string[]): void {
  if (typeof value === 'string' && URL.canParse(value) && protocols.includes(new URL(value).protocol)) return;
  throw invalidKubeconfig(`${field} must be a URL that starts with ${protocols.join('// or ')}//`);
}
