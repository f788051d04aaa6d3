import { UsageError } from '../../process/flags/index.js';

export interface ServiceAccount {
  namespace: string;
  name: string;
}

export function serviceAccountOf(text: string): ServiceAccount {
  const [, namespace, name] = /^([a-z\d][-a-z\d]*)\/([a-z\d][-a-z\d.]*)$/.exec(text) ?? [];
  if (!namespace || !name) throw new UsageError('--service-account must be <namespace>/<name>');
  return { namespace, name };
}

export const userOf = ({ namespace, name }: ServiceAccount): string =>
  `system:serviceaccount:${namespace}:${name}`;

/** Undefined for a user that is not a service account. */
export function accountOfUser(user = ''): ServiceAccount | undefined {
  const [, namespace, name] = /^system:serviceaccount:([^:]+):([^:]+)$/.exec(user) ?? [];
  return namespace && name ? { namespace, name } : undefined;
}
