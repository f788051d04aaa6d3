import { readFileSync } from 'node:fs';
import { load } from 'js-yaml';
import { expect, test } from 'vitest';
import { errorClasses } from '../../../src/lib/error-classes.js';

const read = (path: string) => readFileSync(new URL(`../../../${path}`, import.meta.url), 'utf8');
const [, alertsPart, classesPart] = read('docs/how-to/runbook.md').split(/^## (?:Alerts|Error classes)$/m);

test('each error class has one entry that says what it means, how to confirm it and what to do', () => {
  const entries = [...classesPart.matchAll(/^\| `(\w+)` +(?:\| \S[^|\n]*){3}\|$/gm)];
  expect(entries.map(([, name]) => name).sort()).toEqual(errorClasses.toSorted());
});

test('each alert has such an entry, and points to it', () => {
  const rules = load(read('deploy/monitoring/alerts.yaml')).groups.flatMap((group) => group.rules);
  const entries = [...alertsPart.matchAll(/^### (\w+)\n\n- \*\*Means:.+\n- \*\*Confirm:.+\n- \*\*Do:.+$/gm)];
  expect(entries.map(([, name]) => name)).toEqual([...new Set(rules.map(({ alert }) => alert))]);
  for (const { alert, annotations } of rules)
    expect(annotations.runbook).toBe(`docs/how-to/runbook.md#${alert.toLowerCase()}`);
});
