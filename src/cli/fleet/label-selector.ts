import { InvalidArgumentError } from 'commander';
import { matchesSelector } from '../../lib/kube/selector.js';
import { isLabelKey, isLabelValue } from '../../lib/kube/paths.js';

export interface Requirement {
  key: string;
  operator: 'In' | 'NotIn' | 'Exists' | 'DoesNotExist' | 'Gt' | 'Lt';
  values: string[];
}

const operators: Record<string, Requirement['operator']> = {
  ...{ '=': 'In', '==': 'In', in: 'In', '!=': 'NotIn', notin: 'NotIn' },
  ...{ '>': 'Gt', '<': 'Lt' },
};

const longestSelector = 4096;
const comparison = /^([^\s=!<>]+)\s*(==?|!=|<|>)\s*(\S*)$/;
const membership = /^(\S+)\s+(in|notin)\s*\((.*)\)$/s;
const isInteger = (text: string | undefined): boolean => /^-?\d+$/.test(text ?? '');

function read(term: string): Requirement {
  const [, key = '', operator = '', values = ''] = membership.exec(term) ?? comparison.exec(term) ?? [];
  const known = operators[operator];
  if (known) return { key, operator: known, values: values.split(',').map((value) => value.trim()) };
  return term.startsWith('!')
    ? { key: term.slice(1).trim(), operator: 'DoesNotExist', values: [] }
    : { key: term, operator: 'Exists', values: [] };
}

/** For commander: reads what `kubectl -l` does. An empty one, as from an unset variable, is refused. */
export function parseLabelSelector(text: string): Requirement[] {
  if (text.length > longestSelector)
    throw new InvalidArgumentError(`Keep it to ${longestSelector} characters.`);
  return text.split(/,(?![^()]*\))/).map((term) => {
    const requirement = read(term.trim());
    const { key, operator, values } = requirement;
    const fits = operator === 'Gt' || operator === 'Lt' ? isInteger : isLabelValue;
    if (isLabelKey(key) && values.every(fits)) return requirement;
    throw new InvalidArgumentError(
      `${JSON.stringify(term.trim())} is not like key=value, key!=value, key in (a,b), key notin (a,b), key or !key.`,
    );
  });
}

export const matchesLabels = (requirements: Requirement[], labels: Record<string, string> = {}): boolean =>
  requirements.every((requirement) => {
    const { key, operator, values } = requirement;
    if (operator !== 'Gt' && operator !== 'Lt')
      return matchesSelector({ matchExpressions: [requirement] }, labels);
    const difference = Number(labels[key]) - Number(values[0]);
    return isInteger(labels[key]) && (operator === 'Gt' ? difference > 0 : difference < 0);
  });
