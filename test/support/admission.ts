import type { IncomingMessage, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import type { KubeObject } from '../../src/lib/kube/types.js';

export interface Admission {
  operation: string;
  kind: { kind: string };
  name: string;
  subResource?: string;
  dryRun: boolean;
  object?: KubeObject;
  oldObject?: KubeObject;
  userInfo: { username: string };
}

type Verdict = { allowed: boolean; status?: { message: string } };

/** The request handler of an admission webhook. */
export const admitting =
  (decide: (admission: Admission) => Verdict | Promise<Verdict>) =>
  async (request: IncomingMessage, response: ServerResponse) => {
    // A request is cut off when the server stops, or when the write's own caller gives up.
    const review = await json(request).catch(() => undefined);
    if (!review) return void response.destroy();
    const { apiVersion, kind, request: admission } = review;
    const verdict = { uid: admission.uid, ...(await decide(admission)) };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ apiVersion, kind, response: verdict }));
  };
