// The garden's Secrets that carry a role label, keyed by that role.
import type { Secret } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { describe, secretText } from '../../../lib/kube/objects.js';
import { annotations, labels } from './names.js';

export const roles = {
  internalDomain: 'internal-domain',
  defaultDomain: 'default-domain',
  alerting: 'alerting',
  globalMonitoring: 'global-monitoring',
  remoteWrite: 'global-shoot-remote-write-monitoring',
  issuer: 'shoot-service-account-issuer',
  diffieHellman: 'openvpn-diffie-hellman',
} as const;

export type SecretsByRole = Map<string, Secret>;

const invalid = (message: string): PawlError => new PawlError('InvalidGardenSecret', message);

function issuerProblem(secret: Secret): string | undefined {
  const hostname = secretText(secret, 'hostname');
  if (hostname === undefined) return 'service account issuer secret is missing a hostname key';
  return hostname.trim() === '' ? 'service account issuer secret has an empty hostname key' : undefined;
}

/** Roles that at most one Secret may have, each with a function that validates that Secret. */
const singleRoles = new Map<string, (secret: Secret) => string | false | undefined>([
  [
    roles.alerting,
    (secret) =>
      !['smtp', 'none', 'basic', 'certificate'].includes(secretText(secret, 'auth_type') ?? '') &&
      `${describe(secret)} needs an auth_type of smtp, none, basic or certificate`,
  ],
  [roles.globalMonitoring, () => undefined],
  [roles.issuer, issuerProblem],
  [
    roles.diffieHellman,
    (secret) => secret.data?.['dh2048.pem'] === undefined && `${describe(secret)} has no dh2048.pem`,
  ],
]);

/** An invalid domain Secret is passed to `leftOut` and skipped, so that other domains' shoots still work. */
export function secretsByRole(secrets: Secret[], leftOut: (secret: Secret) => void): SecretsByRole {
  const byRole: SecretsByRole = new Map();
  for (const secret of secrets) {
    const role = secret.metadata.labels?.[labels.role] ?? '';
    const problemOf = singleRoles.get(role);
    if (role === roles.internalDomain || role === roles.defaultDomain) {
      const { [annotations.dnsDomain]: domain, [annotations.dnsProvider]: provider } =
        secret.metadata.annotations ?? {};
      if (!domain || !provider) leftOut(secret);
      else byRole.set(role === roles.defaultDomain ? `${role}-${domain}` : role, secret);
    } else if (problemOf) {
      if (byRole.has(role)) throw invalid(`can only accept at most one ${role} secret`);
      const problem = problemOf(secret);
      if (problem) throw invalid(problem);
      byRole.set(role, secret);
    } else if (role === roles.remoteWrite) byRole.set(role, secret);
  }
  return byRole;
}

export const secretsOfRole = (secrets: SecretsByRole, role: string): Secret[] =>
  [...secrets].filter(([key]) => key.startsWith(role)).map(([, secret]) => secret);

export const issuerHostOf = (secrets: SecretsByRole): string | undefined =>
  secretText(secrets.get(roles.issuer), 'hostname')?.trim();
