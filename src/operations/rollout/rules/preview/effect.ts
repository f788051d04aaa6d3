import { isDeepStrictEqual } from 'node:util';
import { isKind, kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import type { ObjectChange } from './types.js';

/** Goes by shape and not by kind, because custom workloads have pod templates too. */
function podTemplateOf(object: KubeObject): unknown {
  if (isKind(object, kinds.Pod)) return object.spec;
  const template = (object.spec as { template?: { spec?: { containers?: unknown } } } | null)?.template;
  return template?.spec?.containers ? template : undefined;
}

const contentOf = ({ metadata: _metadata, status: _status, ...content }: KubeObject): object => content;

/** What a change means for what runs. Without `after`, the object is recreated or its result is unknown. */
export function effectOf(before: KubeObject, after: KubeObject | undefined): ObjectChange['effect'] {
  const template = podTemplateOf(before);
  if (template && !isDeepStrictEqual(template, after && podTemplateOf(after))) return 'restart';
  return after && isDeepStrictEqual(contentOf(before), contentOf(after)) ? 'metadata' : undefined;
}
