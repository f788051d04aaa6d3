// The SDK's own messages quote a bad key, a line of a profile and a path that is really a key. Ours name the setting.
import { X509Certificate } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { createSecureContext } from 'node:tls';
import {
  loadClientConfigProfile,
  toClientOptions,
  type ClientConfigProfile,
  type ClientConfigTLS,
  type ClientConnectConfig,
  type ConfigDataSource,
  loadConfigData,
} from '@temporalio/envconfig';
import { codeOf } from '../../lib/kube/errors.js';
import { messageOf, PawlError } from '../../lib/errors.js';

export interface ConnectionSettings {
  namespace: string;
  options: ClientConnectConfig['connectionOptions'] & { address: string };
}

const invalid = (problem: string): PawlError =>
  new PawlError('InvalidSettings', `Temporal's settings: ${problem}`, { retryable: false });

/** A value from a Secret often ends in a line break, and a template often leaves one empty. */
function variablesIn(env: NodeJS.ProcessEnv): Record<string, string> {
  const variables = Object.fromEntries(
    Object.entries(env)
      .map(([name, value = '']) => [name, value.trim()] as const)
      // An empty header takes away the profile's.
      .filter(([name, value]) => value !== '' || name.startsWith('TEMPORAL_GRPC_META_')),
  );
  if (variables.TEMPORAL_TLS) {
    variables.TEMPORAL_TLS = variables.TEMPORAL_TLS.toLowerCase();
    // The SDK reads any other word as "off", and would send the API key in the clear.
    if (!/^(true|false|1|0)$/.test(variables.TEMPORAL_TLS))
      throw invalid('TEMPORAL_TLS must be true or false');
  }
  return variables;
}

/** Temporal has no variable for a key in a file, and only a file can change under a running process. */
function withKeyFromFile(variables: Record<string, string>): Record<string, string> {
  const path = variables.TEMPORAL_API_KEY_PATH;
  if (!path) return variables;
  if (variables.TEMPORAL_API_KEY)
    throw invalid('give only one of TEMPORAL_API_KEY and TEMPORAL_API_KEY_PATH');
  let key: string;
  try {
    key = readFileSync(path, 'utf8').trim();
  } catch (error) {
    throw invalid(`cannot read the file of TEMPORAL_API_KEY_PATH (${codeOf(error)})`);
  }
  if (!key) throw invalid('the file of TEMPORAL_API_KEY_PATH is empty');
  if (/[^ -~]/.test(key)) throw invalid('the file of TEMPORAL_API_KEY_PATH must be one line of ASCII');
  return { ...variables, TEMPORAL_API_KEY: key };
}

function readProfile(env: NodeJS.ProcessEnv): ClientConfigProfile {
  const overrideEnvVars = withKeyFromFile(variablesIn(env));
  try {
    return loadClientConfigProfile({ overrideEnvVars });
  } catch (error) {
    const file = overrideEnvVars.TEMPORAL_CONFIG_FILE ?? 'temporal.toml';
    // The SDK trips over a file that has no profile, such as an empty one.
    if (error instanceof TypeError) {
      if (overrideEnvVars.TEMPORAL_PROFILE) throw invalid(`${file} has no [profile.<name>] table`);
      return loadClientConfigProfile({ overrideEnvVars, disableFile: true });
    }
    const { line } = error as { line?: number };
    throw invalid(line ? `${file} is not TOML, at line ${line}` : messageOf(error));
  }
}

function readPem(setting: string, source: ConfigDataSource | undefined): { data: Buffer } | undefined {
  if (!source) return undefined;
  let text: string;
  try {
    // Decoding drops a byte order mark.
    text = new TextDecoder().decode(loadConfigData(source));
  } catch (error) {
    throw invalid(`cannot read the file of TEMPORAL_TLS_${setting}_PATH (${codeOf(error)})`);
  }
  // Node would use the start of a half-written bundle, where a worker's connection refuses it.
  if (text.match(/-----BEGIN /g)?.length !== text.match(/-----END [^-]+-----/g)?.length)
    throw invalid(`TEMPORAL_TLS_${setting}_* ends in the middle of a PEM block`);
  return { data: Buffer.from(text) };
}

function assertParses(problem: string, parse: () => unknown): void {
  try {
    parse();
  } catch (error) {
    throw invalid(`${problem} (${codeOf(error)})`);
  }
}

function checkedTls(tls: ClientConfigTLS): ClientConfigTLS {
  if (tls.disabled) return tls;
  const serverCACert = readPem('SERVER_CA_CERT', tls.serverCACert);
  const clientCert = readPem('CLIENT_CERT', tls.clientCert);
  const clientKey = readPem('CLIENT_KEY', tls.clientKey);
  if (serverCACert) {
    assertParses(
      'TEMPORAL_TLS_SERVER_CA_CERT_* holds no PEM certificate',
      () => new X509Certificate(serverCACert.data),
    );
  }
  const pair = 'TEMPORAL_TLS_CLIENT_CERT_* and TEMPORAL_TLS_CLIENT_KEY_*';
  if (!clientCert !== !clientKey) throw invalid(`${pair} must be given together`);
  if (clientCert && clientKey) {
    assertParses(`${pair} are not a PEM certificate and its unencrypted key`, () =>
      createSecureContext({ cert: clientCert.data, key: clientKey.data }),
    );
  }
  return { ...tls, serverCACert, clientCert, clientKey };
}

/** Reads the standard `TEMPORAL_*` variables, over the profile that they choose. */
export function readConnectionSettings(env: NodeJS.ProcessEnv): ConnectionSettings {
  const profile = readProfile(env);
  const { address = 'localhost:7233', namespace = 'default', apiKey, grpcMeta } = profile;
  const port = /:([^:\]]*)$/.exec(address)?.[1] ?? '';
  if (/[/@\s]/.test(address) || /\D/.test(port))
    throw invalid('TEMPORAL_ADDRESS must be host:port, with no scheme');
  for (const [name, value = ''] of Object.entries({ TEMPORAL_API_KEY: apiKey, ...grpcMeta })) {
    if (/[^ -~]/.test(value))
      throw invalid(`${name} holds a line break, or another character that no header can`);
  }
  const { connectionOptions } = toClientOptions({ ...profile, tls: profile.tls && checkedTls(profile.tls) });
  return { namespace, options: { ...connectionOptions, address } };
}
