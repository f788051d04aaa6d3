import semver from 'semver';
import { z } from 'zod';
import { configurationProblem } from '../../codes.js';
import { mounted } from '../pod.js';
import { readDocument, type ReadSource, type Settings } from './documents.js';

export const httpsUrl = z.url({ protocol: /^https$/, error: 'must be an https URL' });
export const configVersion = z.string().regex(/^apiserver\.config\.k8s\.io\/v1(alpha1|beta1)?$/);

/** The versions have the same fields, so a tenant's file outlives an upgrade. */
export const configVersionFor = (version: string): string =>
  `apiserver.config.k8s.io/${semver.lt(version, '1.34.0') ? 'v1beta1' : 'v1'}`;

const text = z.string().optional();
const claim = z.strictObject({ claim: text, prefix: text, expression: text });

const authenticator = z.strictObject({
  issuer: z.strictObject({
    url: httpsUrl,
    discoveryURL: httpsUrl.optional(),
    certificateAuthority: text,
    audiences: z.array(z.string()).min(1),
    audienceMatchPolicy: z.literal('MatchAny').optional(),
  }),
  claimValidationRules: z
    .array(z.strictObject({ claim: text, requiredValue: text, expression: text, message: text }))
    .optional(),
  claimMappings: z.strictObject({
    username: claim,
    groups: claim.optional(),
    uid: claim.omit({ prefix: true }).optional(),
    extra: z.array(z.strictObject({ key: z.string(), valueExpression: z.string() })).optional(),
  }),
  userValidationRules: z.array(z.strictObject({ expression: z.string(), message: text })).optional(),
});

const configuration = z.strictObject({
  apiVersion: configVersion,
  kind: z.literal('AuthenticationConfiguration'),
  jwt: z.array(authenticator).max(64).default([]),
  anonymous: z
    .strictObject({
      enabled: z.boolean(),
      conditions: z.array(z.strictObject({ path: z.string() })).optional(),
    })
    .optional(),
});

/** A kubelet's probes have no credentials. */
const probed = [{ path: '/livez' }, { path: '/readyz' }];

export async function authenticationSettings(
  read: ReadSource,
  name: string,
  { version, issuers }: { version: string; issuers: string[] },
): Promise<Settings> {
  const given = await readDocument(read, { kind: 'ConfigMap', name, key: 'config.yaml' }, configuration);
  const taken = given.jwt.find(({ issuer }) => issuers.includes(issuer.url));
  if (taken)
    throw configurationProblem(`ConfigMap ${name}: ${taken.issuer.url} is the issuer of service accounts`);
  const { enabled = true, conditions = [] } = given.anonymous ?? {};
  const anonymous =
    enabled && conditions.length === 0
      ? undefined
      : { enabled: true, conditions: [...(enabled ? conditions : []), ...probed] };
  return {
    flags: { 'authentication-config': mounted('settings', 'authentication.json') },
    files: {
      'authentication.json': JSON.stringify({ ...given, apiVersion: configVersionFor(version), anonymous }),
    },
  };
}
