import { z } from 'zod';
import { mounted } from '../pod.js';
import { readDocument, type ReadSource, type Settings } from './documents.js';

const texts = z.array(z.string()).optional();
const omissions = {
  omitStages: z.array(z.enum(['RequestReceived', 'ResponseStarted', 'ResponseComplete', 'Panic'])).optional(),
  omitManagedFields: z.boolean().optional(),
};

const rule = z.strictObject({
  level: z.enum(['None', 'Metadata', 'Request', 'RequestResponse']),
  ...{ users: texts, userGroups: texts, verbs: texts, namespaces: texts, nonResourceURLs: texts },
  resources: z
    .array(z.strictObject({ group: z.string().optional(), resources: texts, resourceNames: texts }))
    .optional(),
  ...omissions,
});

const policy = z.strictObject({
  apiVersion: z.literal('audit.k8s.io/v1'),
  kind: z.literal('Policy'),
  metadata: z.object({}).nullish(),
  rules: z.array(rule).min(1),
  ...omissions,
});

const withoutCredentials = {
  level: 'Metadata',
  resources: [
    { group: '', resources: ['secrets', 'serviceaccounts/token'] },
    { group: 'authentication.k8s.io', resources: ['tokenreviews'] },
  ],
};

/** Events go to the container's output, where the seed collects its logs. So no credential may be in them. */
export async function auditSettings(read: ReadSource, name: string): Promise<Settings> {
  const { metadata, ...given } = await readDocument(read, { kind: 'ConfigMap', name, key: 'policy' }, policy);
  const logsBodies = given.rules.some(({ level }) => level.startsWith('Request'));
  const rules = [...(logsBodies ? [withoutCredentials] : []), ...given.rules];
  return {
    flags: { 'audit-policy-file': mounted('settings', 'audit.json'), 'audit-log-path': '-' },
    files: { 'audit.json': JSON.stringify({ ...given, rules }) },
  };
}
