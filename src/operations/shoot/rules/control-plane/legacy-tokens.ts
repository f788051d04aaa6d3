// What a rotation of the service account key does to the Secrets that hold tokens without an expiry.
import { verify } from 'node:crypto';
import { idOf, isDeleting, kinds, secretText } from '../../../../lib/kube/objects.js';
import type { Secret } from '../../../../lib/kube/types.js';
import { digestOf } from '../../../../lib/digest.js';
import { isRecord } from '../../../../lib/json.js';

export const tokenSecretType = 'kubernetes.io/service-account-token';
const accountName = 'kubernetes.io/service-account.name';
const accountUid = 'kubernetes.io/service-account.uid';
const invalidated = 'kubernetes.io/legacy-token-invalid-since';
const successorLabel = 'pawl.dev/token-of-key';

export interface SigningKeys {
  /** Public keys in PEM. */
  newest: string;
  trusted: string[];
}

/**
 * The API server accepts such a token only while its Secret holds it. So a token of the old key gets a
 * `successor` beside it, and is replaced (`renew`) only once that key is no longer trusted.
 */
export type TokenAction = 'none' | 'wait' | 'successor' | 'renew' | 'delete';

const markOf = ({ newest }: SigningKeys): string => digestOf(newest, 6);

function isSignedBy(token: string, key: string): boolean {
  const dot = token.lastIndexOf('.');
  return verify(
    'sha256',
    Buffer.from(token.slice(0, dot)),
    key,
    Buffer.from(token.slice(dot + 1), 'base64url'),
  );
}

/** People also keep other clusters' tokens in Secrets of this type, and those are their data. */
function wasIssuedFor({ metadata }: Secret, token: string): boolean {
  try {
    const claims: unknown = JSON.parse(Buffer.from(token.split('.')[1] ?? '', 'base64url').toString());
    return (
      isRecord(claims) &&
      claims['kubernetes.io/serviceaccount/secret.name'] === metadata.name &&
      claims['kubernetes.io/serviceaccount/service-account.uid'] ===
        (metadata.annotations?.[accountUid] ?? '')
    );
  } catch {
    return false;
  }
}

export function tokenActionFor(secret: Secret, keys: SigningKeys): TokenAction {
  const { labels = {} } = secret.metadata;
  const token = secretText(secret, 'token');
  if (isDeleting(secret) || labels[invalidated]) return 'none';
  if (!token) return secret.immutable ? 'none' : 'wait';
  if (!wasIssuedFor(secret, token) || isSignedBy(token, keys.newest)) return 'none';
  const mark = labels[successorLabel];
  if (mark !== markOf(keys) && keys.trusted.some((key) => isSignedBy(token, key))) return 'successor';
  if (mark && mark !== markOf(keys)) return 'delete';
  return secret.immutable ? 'none' : 'renew';
}

/** One for each service account, named as Gardener names it. The controller manager fills it in. */
export function successorOf({ metadata }: Secret, keys: SigningKeys): Secret {
  const account = metadata.annotations?.[accountName] ?? '';
  const suffix = account.length > 240 ? digestOf([account, keys.newest], 6) : markOf(keys);
  const id = idOf(kinds.Secret, `${account.slice(0, 240).replace(/\.$/, '')}-token-${suffix}`);
  return {
    ...id,
    metadata: {
      ...id.metadata,
      namespace: metadata.namespace,
      labels: { [successorLabel]: markOf(keys) },
      annotations: { [accountName]: account },
    },
    type: tokenSecretType,
  };
}
