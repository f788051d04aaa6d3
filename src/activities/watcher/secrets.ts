import { managers } from '../../operations/kyma/rules/names.js';
import { idOf, kinds, secretData, secretText } from '../../lib/kube/objects.js';
import { isConflict, isNotFound } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import type { KeyPair } from '../../lib/pki/index.js';
import { withContext } from '../../lib/errors.js';

const writer = { manager: managers.lifecycle };

export function pairIn(secret: Secret | undefined): KeyPair | undefined {
  const [certificate, key] = [secretText(secret, 'tls.crt'), secretText(secret, 'tls.key')];
  return certificate && key ? { certificate, key } : undefined;
}

export const dataOf = ({ certificate, key }: KeyPair, authorities: string): Record<string, string> =>
  secretData({ 'tls.crt': certificate, 'tls.key': key, 'ca.crt': authorities });

export interface SecretChange {
  data: Record<string, string>;
  annotations?: Record<string, string>;
  labels?: Record<string, string>;
}

/**
 * Replaces a Secret as it was read, or creates it if `base` has no resourceVersion. Fails with a conflict if
 * someone else wrote first. It does not patch, because Lifecycle Manager's role may not patch Secrets.
 */
export async function saveSecret(client: KubeClient, base: Secret, change: SecretChange): Promise<void> {
  const { metadata } = base;
  const secret = {
    ...base,
    metadata: {
      ...metadata,
      labels: { ...metadata.labels, ...change.labels },
      annotations: { ...metadata.annotations, ...change.annotations },
    },
    data: { ...base.data, ...change.data },
  };
  await (metadata.resourceVersion ? client.replace(secret, writer) : createWithNamespace(client, secret));
}

async function createWithNamespace(client: KubeClient, object: KubeObject): Promise<void> {
  try {
    await client.create(object, writer);
  } catch (error) {
    if (!isNotFound(error)) throw error;
    const { namespace = '' } = object.metadata;
    await client.create(idOf(kinds.Namespace, namespace), writer).catch((refusal: unknown) => {
      if (!isConflict(refusal)) throw withContext(`namespace ${namespace} is missing; create it`, refusal);
    });
    await client.create(object, writer);
  }
}
