import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { fieldsFactOf, shippedSchemaOf } from '../../../../src/activities/shoot/fields.js';
import {
  conditionsAfterSuccess,
  statusLabelOf,
  withFieldsCondition,
} from '../../../../src/operations/shoot/rules/conditions.js';

const rows = readFileSync(new URL('../../../../docs/reference/shoot-fields.md', import.meta.url), 'utf8')
  .split('\n')
  .map((line) => line.split('|').map((cell) => cell.trim()))
  .map(([, kind, fields = '', state]) => ({
    kind,
    state,
    fields: fields.match(/(?<=`)[^` ]{2,}(?=`)/g) ?? [],
  }));

function expand(pattern: string): string[] {
  const [braces, parts] = /\{([^{}]*)\}/.exec(pattern) ?? [];
  return braces ? parts.split(',').flatMap((part) => expand(pattern.replace(braces, part))) : [pattern];
}

function leavesOf(schema, path: string[] = []): string[] {
  const { properties, 'x-kubernetes-preserve-unknown-fields': open } = schema.items ?? schema;
  if (!properties) return [path.join('.')];
  expect(open, `${path.join('.')} takes unknown fields`).toBeUndefined();
  return Object.entries(properties).flatMap(([name, child]) => leavesOf(child, [...path, name]));
}

const covers = (pattern: string, leaf: string) =>
  pattern.endsWith('.*') ? leaf.startsWith(pattern.slice(0, -1)) : leaf === pattern;

describe.each(['Shoot', 'Seed', 'Project', 'CloudProfile'])('the table of fields, for a %s,', (kind) => {
  const leaves = () => leavesOf(shippedSchemaOf(kind).properties.spec);
  const listed = (...states: string[]) =>
    rows
      .filter((row) => row.kind === kind && states.includes(row.state))
      .flatMap((row) => row.fields.flatMap(expand));
  const accepted = listed('Honoured', 'Passed on');

  test('lists every field of the schema', () =>
    expect(leaves().filter((leaf) => !accepted.some((pattern) => covers(pattern, leaf)))).toEqual([]));

  test('calls honoured only what the schema has', () =>
    expect(accepted.filter((pattern) => !leaves().some((leaf) => covers(pattern, leaf)))).toEqual([]));

  test('calls refused only what the schema refuses', () => {
    expect(listed('Refused')).not.toEqual([]);
    for (const path of listed('Refused')) {
      const nest = (schema, [name, ...rest]: string[]) => {
        if (!name) return true;
        const value = { [name]: nest((schema?.items ?? schema)?.properties?.[name], rest) };
        return schema?.items ? [value] : value;
      };
      const object = { kind, ...nest(shippedSchemaOf(kind), ['spec', ...path.split('.')]) };
      expect(fieldsFactOf(object)?.message.replaceAll('[]', ''), path).toContain(`spec.${path}`);
    }
  });
});

test("a stored Shoot's condition outlives an operation, leaves its label alone, and goes with the field", () => {
  const now = new Date();
  const shoot = { kind: 'Shoot', metadata: {}, spec: { provider: {}, addons: {} } };
  const conditions = withFieldsCondition([], fieldsFactOf(shoot), [], now);
  expect(conditions).toMatchObject([{ type: 'FieldsHonoured', status: 'False' }]);
  const stored = {
    ...shoot,
    status: { conditions, lastOperation: { type: 'Reconcile', state: 'Succeeded' } },
  };
  expect(conditionsAfterSuccess(stored, now)).toContainEqual(conditions[0]);
  expect(statusLabelOf(stored)).toBe('healthy');
  expect(withFieldsCondition(conditions, fieldsFactOf({ ...shoot, spec: {} }), conditions, now)).toEqual([]);
});
