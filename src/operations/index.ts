import type { KindDefinition } from '../engine/definition.js';
import { namespacedId, type ObjectRef, type OperationKind, parseWorkflowId } from '../engine/operation.js';

/** The only list of operations, but for the exports of `src/workflows/index.ts`. */
export const operations = [
  (await import('./kyma/index.js')).kyma,
  (await import('./watcher/index.js')).watcher,
  (await import('./mandatory/index.js')).mandatory,
  (await import('./shoot/index.js')).shoot,
  (await import('./packages/index.js')).packages,
  (await import('./webhook/index.js')).webhook,
  (await import('./webhook/index.js')).templateValidator,
  (await import('./rollout/index.js')).rollout,
] as const;

export const kindDefinitions = new Map<OperationKind, KindDefinition<never>>(
  operations.flatMap(({ kinds }) => Object.entries(kinds)),
);

export const operationKinds = [...kindDefinitions.keys()];

const idPartsOf = (kind: OperationKind): string[] => kindDefinitions.get(kind)?.idParts ?? namespacedId;

export const idPatternOf = (kind: OperationKind): string =>
  [kind, ...idPartsOf(kind).map((part) => `<${part}>`)].join('/');

/** Undefined unless the ID has the form of one of the listed kinds. */
export function parseObjectId(id: string): ObjectRef | undefined {
  const [kind = ''] = id.split('/');
  return kindDefinitions.has(kind) ? parseWorkflowId(id, idPartsOf(kind)) : undefined;
}
