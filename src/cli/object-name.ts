import { InvalidArgumentError } from 'commander';
import type { ObjectRef } from '../engine/operation.js';
import { idPatternOf, operationKinds, parseObjectId } from '../operations/index.js';

export const objectHelp = 'as "pawl status" lists it, such as kyma/kcp-system/my-runtime';

/** The names that Kubernetes allows Pawl's objects. */
const isName = (part: string): boolean => part.length <= 253 && /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(part);

/** For commander: reads an object's name, which is also its workflow ID. */
export function parseObjectName(text: string): ObjectRef {
  const ref = parseObjectId(text);
  if (ref && text.split('/').every(isName)) return ref;
  const meant = operationKinds.filter((kind) => text.toLowerCase().startsWith(kind));
  const patterns = (meant.length > 0 ? meant : operationKinds).map(idPatternOf);
  throw new InvalidArgumentError(`Write it in lower case as ${patterns.join(' or ')}.`);
}
