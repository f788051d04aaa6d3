// Turns `spec.kubernetes` into the flags and files of the control plane. A Shoot may have been stored before
// its CRD had a schema for these fields, so nothing here trusts their types.
import { z } from 'zod';
import { isWorkerless, type ShootDescription } from '../description.js';
import { admissionPlugin, admissionSettings } from './admission.js';
import { auditSettings } from './audit.js';
import { authenticationSettings } from './authentication.js';
import { authorizationSettings, structuredAuthorization } from './authorization.js';
import { checked, type ReadSource, type Settings } from './documents.js';
import { gateFlags } from './gates.js';
import { issuersOf } from './issuers.js';

const apiServerSpec = z
  .object({
    tlsMinVersion: z.enum(['VersionTLS12', 'VersionTLS13']),
    featureGates: z.unknown(),
    serviceAccountConfig: z
      .object({
        maxTokenExpiration: z.string().regex(/^(\d+[hms])+$/),
        extendTokenExpiration: z.boolean(),
      })
      .partial(),
    admissionPlugins: z.array(admissionPlugin),
    auditConfig: z.object({
      auditPolicy: z.object({ configMapRef: z.object({ name: z.string() }) }).optional(),
    }),
    structuredAuthentication: z.object({ configMapName: z.string() }),
    structuredAuthorization,
  })
  .partial();

export const authorizersOf = (shoot: ShootDescription): string[] =>
  isWorkerless(shoot) ? ['RBAC'] : ['Node', 'RBAC'];

export const pluginsOf = (shoot: ShootDescription): string[] =>
  isWorkerless(shoot) ? [] : ['NodeRestriction'];

function plainFlags(spec: z.infer<typeof apiServerSpec>, version: string): Settings['flags'] {
  const { maxTokenExpiration, extendTokenExpiration } = spec.serviceAccountConfig ?? {};
  // Extended, a pod's token would last a year whatever the maximum.
  const extend = extendTokenExpiration ?? (maxTokenExpiration ? false : undefined);
  return {
    ...(spec.tlsMinVersion && { 'tls-min-version': spec.tlsMinVersion }),
    ...(maxTokenExpiration && { 'service-account-max-token-expiration': maxTokenExpiration }),
    ...(extend !== undefined && { 'service-account-extend-token-expiration': extend }),
    ...gateFlags('kubeAPIServer', spec.featureGates, version),
  };
}

/** Throws a configuration problem for a bad value. Undefined if the spec sets nothing. */
export async function apiServerSettings(
  shoot: ShootDescription,
  read: ReadSource,
): Promise<Settings | undefined> {
  const { version } = shoot;
  const spec = checked(apiServerSpec, shoot.settings?.kubeAPIServer ?? {}, 'kubeAPIServer');
  const { structuredAuthentication: authentication, structuredAuthorization: authorization } = spec;
  const policy = spec.auditConfig?.auditPolicy?.configMapRef.name;
  const parts = [
    { flags: plainFlags(spec, version), files: {} },
    admissionSettings(spec.admissionPlugins ?? [], pluginsOf(shoot)),
    policy === undefined ? undefined : await auditSettings(read, policy),
    authentication &&
      (await authenticationSettings(read, authentication.configMapName, {
        version,
        issuers: issuersOf(shoot),
      })),
    authorization &&
      (await authorizationSettings(read, authorization, { version, builtIn: authorizersOf(shoot) })),
  ];
  const flags = Object.assign({}, ...parts.map((part) => part?.flags)) as Settings['flags'];
  const files = Object.assign({}, ...parts.map((part) => part?.files)) as Settings['files'];
  return Object.keys(flags).length > 0 ? { flags, files } : undefined;
}

/** A shoot on its way to sleep or to its end runs without gates that are wrong, so that it gets there. */
export function controllerGates(
  shoot: ShootDescription,
  component: 'kubeControllerManager' | 'kubeScheduler',
): Record<string, string> {
  try {
    return gateFlags(component, shoot.settings?.[component]?.featureGates, shoot.version);
  } catch (error) {
    if (shoot.hibernated || shoot.deleting) return {};
    throw error;
  }
}
