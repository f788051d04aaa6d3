import { z } from 'zod';
import { configurationProblem } from '../../codes.js';
import { mounted } from '../pod.js';
import { configVersion, configVersionFor, httpsUrl } from './authentication.js';
import { readDocument, type ReadSource, type Settings } from './documents.js';

const duration = z.string().regex(/^(\d+(\.\d+)?(h|m|s|ms))+$/);

const configuration = z.strictObject({
  apiVersion: configVersion,
  kind: z.literal('AuthorizationConfiguration'),
  authorizers: z
    .array(
      z.strictObject({
        type: z.literal('Webhook'),
        name: z.string(),
        webhook: z.strictObject({
          timeout: duration,
          authorizedTTL: duration.optional(),
          unauthorizedTTL: duration.optional(),
          cacheAuthorizedRequests: z.boolean().optional(),
          cacheUnauthorizedRequests: z.boolean().optional(),
          subjectAccessReviewVersion: z.enum(['v1', 'v1beta1']),
          matchConditionSubjectAccessReviewVersion: z.literal('v1').optional(),
          failurePolicy: z.enum(['NoOpinion', 'Deny']),
          matchConditions: z.array(z.strictObject({ expression: z.string() })).optional(),
        }),
      }),
    )
    .max(32),
});

const text = z.string().optional();
const data = z.base64().optional();
const inline = {
  error: ({ code, keys }: { code?: string; keys?: string[] }) =>
    code === 'unrecognized_keys' ? `${keys?.join(', ')} is not allowed: give only inline data` : undefined,
};

/** It has no field that names a file, a command, a plugin or a proxy. */
const kubeconfig = z.object({
  'current-context': text,
  contexts: z
    .array(z.object({ name: z.string(), context: z.object({ cluster: text, user: text }) }))
    .nullish(),
  clusters: z
    .array(
      z.object({
        name: z.string(),
        cluster: z.strictObject(
          {
            server: httpsUrl,
            'certificate-authority-data': data,
            'tls-server-name': text,
            'insecure-skip-tls-verify': z.boolean().optional(),
          },
          inline,
        ),
      }),
    )
    .min(1),
  users: z
    .array(
      z.object({
        name: z.string(),
        user: z.strictObject(
          {
            token: text,
            username: text,
            password: text,
            'client-certificate-data': data,
            'client-key-data': data,
          },
          inline,
        ),
      }),
    )
    .nullish(),
});

export const structuredAuthorization = z.object({
  configMapName: z.string(),
  kubeconfigs: z.array(z.object({ authorizerName: z.string(), secretName: z.string() })).default([]),
});

/** The webhooks come after the authorizers of `builtIn`, so none can lock Pawl or the controllers out. */
export async function authorizationSettings(
  read: ReadSource,
  { configMapName: name, kubeconfigs }: z.infer<typeof structuredAuthorization>,
  { version, builtIn }: { version: string; builtIn: string[] },
): Promise<Settings> {
  const given = await readDocument(read, { kind: 'ConfigMap', name, key: 'config.yaml' }, configuration);
  const where = 'kubeAPIServer.structuredAuthorization.kubeconfigs';
  const stray = kubeconfigs.find(
    (each) => !given.authorizers.some(({ name }) => name === each.authorizerName),
  );
  if (stray)
    throw configurationProblem(`${where}: ConfigMap ${name} has no authorizer ${stray.authorizerName}`);

  const files: Settings['files'] = {};
  const authorizers: object[] = builtIn.map((type) => ({ type, name: type.toLowerCase() }));
  for (const [index, authorizer] of given.authorizers.entries()) {
    const secretName = kubeconfigs.find((each) => each.authorizerName === authorizer.name)?.secretName;
    if (!secretName) throw configurationProblem(`${where} has none for the authorizer ${authorizer.name}`);
    const file = `authorizer-${index}.json`;
    const access = await readDocument(
      read,
      { kind: 'Secret', name: secretName, key: 'kubeconfig' },
      kubeconfig,
    );
    files[file] = JSON.stringify({ apiVersion: 'v1', kind: 'Config', ...access });
    const connectionInfo = { type: 'KubeConfigFile', kubeConfigFile: mounted('settings', file) };
    authorizers.push({ ...authorizer, webhook: { ...authorizer.webhook, connectionInfo } });
  }
  files['authorization.json'] = JSON.stringify({
    ...given,
    apiVersion: configVersionFor(version),
    authorizers,
  });
  return { flags: { 'authorization-config': mounted('settings', 'authorization.json') }, files };
}
