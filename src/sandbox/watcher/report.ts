// The sending half of the stand-in for the watcher's pod.
import { request } from 'node:https';
import { isIPv4 } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { annotations } from '../../operations/kyma/rules/names.js';
import { groupOf, versionOf } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';

export interface AdmissionRequest {
  uid: string;
  operation: string;
  subResource?: string;
  object?: KubeObject | null;
  oldObject?: KubeObject | null;
}

export interface Credentials {
  cert?: Buffer;
  key?: Buffer;
  ca?: Buffer;
}

const attempts = 3;

export const isLoopback = (host: string): boolean =>
  host === 'localhost' || host === '[::1]' || (isIPv4(host) && host.startsWith('127.'));

/** The event for an admission request, or undefined if the real image would send none. */
export function eventFor(admission: AdmissionRequest, contract: string): object | undefined {
  const { operation, subResource, object, oldObject } = admission;
  const watched = object ?? oldObject;
  const field = subResource === 'status' ? 'status' : 'spec';
  const hasNoSpec = field === 'spec' && !(object?.spec && oldObject?.spec);
  const isNews =
    operation !== 'UPDATE' || hasNoSpec || digestOf(object?.[field]) !== digestOf(oldObject?.[field]);
  if (!watched || !isNews) return undefined;

  const event = {
    watched: { Namespace: watched.metadata.namespace, Name: watched.metadata.name },
    watchedGvk: { group: groupOf(watched), version: versionOf(watched), kind: watched.kind },
  };
  if (contract !== 'v1') return event;
  const [Namespace, Name] = watched.metadata.annotations?.[annotations.legacyOwnedBy]?.split('/') ?? [];
  return Name ? { ...event, owner: { Namespace, Name } } : undefined;
}

const post = (url: URL, event: object, credentials: Credentials): Promise<void> =>
  new Promise((resolve, reject) => {
    const headers = { 'content-type': 'application/json' };
    const options = {
      ...credentials,
      method: 'POST',
      headers,
      agent: false,
      signal: AbortSignal.timeout(5000),
    };
    request(url, options, (response) => {
      response.resume();
      if (response.statusCode === 200) resolve();
      else reject(new Error(`the listener answered ${response.statusCode}`));
    })
      .on('error', reject)
      .end(JSON.stringify(event));
  });

/** Throws unless one of three attempts is answered with 200. */
export async function report(url: URL, event: object, credentials: Credentials): Promise<void> {
  if (!isLoopback(url.hostname)) throw new Error(`the stand-in dials loopback only, not ${url.hostname}`);
  for (let attempt = 1; ; attempt++) {
    try {
      return await post(url, event, credentials);
    } catch (error) {
      if (attempt === attempts) throw error;
      await sleep(100 * 2 ** attempt);
    }
  }
}
