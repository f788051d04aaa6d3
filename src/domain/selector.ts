import { PawlError } from '../support/errors.js';
import type { LabelSelector } from './kyma/types.js';

/** Kubernetes' rules: every part must hold, so an empty selector matches everything. */
export function matchesSelector(selector: LabelSelector, labels: Record<string, string> = {}): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector;
  const expressions = matchExpressions.map(({ key, operator, values = [] }) => {
    const value = Object.hasOwn(labels, key) ? labels[key] : undefined;
    const isListed = value !== undefined && values.includes(value);
    if (operator === 'In') return isListed;
    if (operator === 'NotIn') return !isListed;
    if (operator === 'Exists') return value !== undefined;
    if (operator === 'DoesNotExist') return value === undefined;
    const message = `${JSON.stringify(operator)} is not a label selector operator`;
    throw new PawlError('InvalidSpec', message, { retryable: false });
  });
  return expressions.every(Boolean) && Object.entries(matchLabels).every(([key, value]) => labels[key] === value);
}
