export interface KubeconfigParts {
  /** Each server gets a context, and the first is the current one. */
  servers: { name: string; url: string; tlsServerName?: string }[];
  /** Fields of each `cluster` besides its server. */
  trust: Record<string, string>;
  user: Record<string, string>;
}

export interface Kubeconfig {
  apiVersion: 'v1';
  kind: 'Config';
  'current-context'?: string;
  clusters: { name: string; cluster: Record<string, string> }[];
  contexts: { name: string; context: { cluster: string; user: string } }[];
  users: { name: string; user: Record<string, string> }[];
}

const base64 = (text: string): string => Buffer.from(text).toString('base64');

export const embeddedTrust = (bundle: string): Record<string, string> => ({
  'certificate-authority-data': base64(bundle),
});

export const embeddedUser = (pair: { certificate: string; key: string }): Record<string, string> => ({
  'client-certificate-data': base64(pair.certificate),
  'client-key-data': base64(pair.key),
});

export function kubeconfigOf({ servers, trust, user }: KubeconfigParts): Kubeconfig {
  const first = servers[0]?.name ?? '';
  return {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': first,
    clusters: servers.map(({ name, url, tlsServerName }) => ({
      name,
      cluster: { server: url, ...trust, ...(tlsServerName && { 'tls-server-name': tlsServerName }) },
    })),
    contexts: servers.map(({ name }) => ({ name, context: { cluster: name, user: first } })),
    users: [{ name: first, user }],
  };
}
