import type { KubeObject } from '../types.js';
import { isCrd, isHook, isNamespace } from './kinds.js';

export interface Stages<T> {
  /** CRDs and namespaces. */
  foundations: T[];
  rest: T[];
  /** Webhook configurations and APIServices, which would call a workload that is not there yet. */
  hooks: T[];
}

export function stagesOf<T extends Pick<KubeObject, 'apiVersion' | 'kind'>>(
  objects: readonly T[],
): Stages<T> {
  const stages: Stages<T> = { foundations: [], rest: [], hooks: [] };
  for (const object of objects) {
    if (isCrd(object) || isNamespace(object)) stages.foundations.push(object);
    else if (isHook(object)) stages.hooks.push(object);
    else stages.rest.push(object);
  }
  return stages;
}
