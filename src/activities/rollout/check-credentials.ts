import { PawlError } from '../../lib/errors.js';
import { idOf, kinds, secretText } from '../../lib/kube/objects.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';

/** Without it, whoever may write a policy could have Pawl send them any token of the namespace. */
export const credentialsLabel = 'pawl.dev/check-credentials';
const headerPrefix = 'header.';

export interface Credentials {
  headers: Record<string, string>;
  ca?: string;
  /** What must be taken out of any text that the server sends back. */
  secrets: string[];
}

/** Reads a check's Secret. Its errors quote no value. */
export async function readCredentials(
  client: KubeClient,
  namespace: string,
  name: string,
): Promise<Credentials> {
  const fault = (problem: string): PawlError =>
    new PawlError('InvalidCredentials', `Secret ${namespace}/${name} ${problem}`);
  const secret = await client.get<Secret>(idOf(kinds.Secret, name, namespace));
  if (!secret) throw fault('does not exist');
  if (secret.metadata.labels?.[credentialsLabel] !== 'true')
    throw fault(`lacks the label ${credentialsLabel}=true`);
  // A value that came from a file often has a byte order mark, or ends in a line break.
  const text = (key: string): string | undefined =>
    secretText(secret, key)?.replace(/^\uFEFF|[\r\n]+$/g, '') || undefined;
  const [token, username, password, ca] = ['token', 'username', 'password', 'ca.crt'].map(text);
  if (!username !== !password || (token && username))
    throw fault('must have either token, or both username and password');
  const basic = username && Buffer.from(`${username}:${password}`).toString('base64');
  const headers = Object.fromEntries(
    Object.keys(secret.data ?? {})
      .filter((key) => key.startsWith(headerPrefix))
      .map((key) => [key.slice(headerPrefix.length).toLowerCase(), text(key) ?? '']),
  );
  const secrets = [token, basic, password, ...Object.values(headers)].flatMap((value) => value || []);
  if (token ?? basic) headers.authorization = token ? `Bearer ${token}` : `Basic ${basic}`;
  if (secrets.length === 0 && !ca)
    throw fault(`has none of the keys token, username, password, ${headerPrefix}<name> and ca.crt`);
  return { headers, ca, secrets };
}
