import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { flagsOf } from './server.js';

/** A request that Pawl made, as the API server recorded it. */
export interface AuditedRequest {
  verb: string;
  uri: string;
  resource?: string;
  subresource?: string;
  namespace?: string;
  name?: string;
  code?: number;
  userAgent?: string;
  dryRun: boolean;
  at: Date;
}

interface AuditEvent {
  verb: string;
  requestURI: string;
  requestReceivedTimestamp: string;
  userAgent?: string;
  objectRef?: Pick<AuditedRequest, 'resource' | 'subresource' | 'namespace' | 'name'>;
  responseStatus?: { code: number };
}

const policy = {
  apiVersion: 'audit.k8s.io/v1',
  kind: 'Policy',
  omitStages: ['RequestReceived', 'ResponseStarted'],
  rules: [{ level: 'Metadata', users: ['pawl'] }],
};

/** Writes the policy, and answers the flags that make an API server record Pawl's requests. */
export async function enableAudit(dir: string): Promise<string[]> {
  const policyFile = join(dir, 'audit-policy.json');
  await writeFile(policyFile, JSON.stringify(policy));
  return flagsOf({ 'audit-policy-file': policyFile, 'audit-log-path': join(dir, 'audit.log') });
}

export async function readAudit(dir: string): Promise<AuditedRequest[]> {
  // What follows the last line break is empty, or still being written.
  const lines = (await readFile(join(dir, 'audit.log'), 'utf8')).split('\n').slice(0, -1);
  return lines.map((line) => {
    const event = JSON.parse(line) as AuditEvent;
    const { resource, subresource, namespace, name } = event.objectRef ?? {};
    return {
      verb: event.verb,
      uri: event.requestURI,
      ...{ resource, subresource, namespace, name },
      code: event.responseStatus?.code,
      userAgent: event.userAgent,
      dryRun: /[?&]dryRun=/.test(event.requestURI),
      at: new Date(event.requestReceivedTimestamp),
    };
  });
}

/** Asking who one is, or what one may do, is a `create` that stores nothing. */
export const isWrite = ({ verb, resource }: AuditedRequest): boolean =>
  ['create', 'update', 'patch', 'delete', 'deletecollection'].includes(verb) &&
  !resource?.startsWith('selfsubject');
