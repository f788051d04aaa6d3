import { userInfo } from 'node:os';
import type { KubeClient } from '../lib/kube/types.js';
import { within } from '../lib/timing.js';

const timeoutMs = 5000;

/** The name that the control plane knows the caller by. Undefined if it cannot say, or not at once. */
export function kubernetesUser(controlPlane: () => Promise<KubeClient>): Promise<string | undefined> {
  const ask = async (): Promise<string | undefined> => {
    const cluster = await controlPlane();
    const { status } = await cluster.request<{ status?: { userInfo?: { username?: string } } }>({
      method: 'POST',
      path: '/apis/authentication.k8s.io/v1/selfsubjectreviews',
      body: { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' },
      timeoutMs,
    });
    return status?.userInfo?.username;
  };
  return within(timeoutMs, ask(), () => undefined).catch(() => undefined);
}

/** Falls back to the local user name, labelled so that nobody takes it for an authenticated one. */
export const callerName = async (controlPlane: () => Promise<KubeClient>): Promise<string> =>
  (await kubernetesUser(controlPlane)) || `${process.env.USER || userInfo().username} (local user)`;
