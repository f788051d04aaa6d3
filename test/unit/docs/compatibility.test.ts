import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path) => readFileSync(new URL(path, import.meta.url), 'utf8');
const page = read('../../../docs/reference/compatibility.md');
const rows = [...page.matchAll(/^\| (L?\d+) +\|(?:[^|]+\|){3} `([^`]+)` +\|(.*)\|$/gm)];

test("the table has each of Lifecycle Manager's scenarios once, and only FIPS is not applicable", () => {
  const upTo = (last, prefix = '') => Array.from({ length: last }, (_, index) => `${prefix}${index + 1}`);
  expect(rows.map(([, scenario]) => scenario)).toEqual([...upTo(47), ...upTo(5, 'L')]);
  expect(rows.filter(([row]) => row.includes('not applicable')).map(([, scenario]) => scenario)).toEqual([
    '36',
  ]);
});

test("the table and the tests' titles agree", () => {
  const titled = readdirSync(new URL('../../e2e', import.meta.url), { recursive: true })
    .filter((file) => file.endsWith('.test.ts'))
    .flatMap((file) =>
      [...read(`../../e2e/${file}`).matchAll(/(?<=['"]|: )scenario (L?\d+)[:']/g)].map(
        ([, scenario]) => `${scenario} in ${file}`,
      ),
    );
  expect(new Set(titled)).toEqual(new Set(rows.map(([, scenario, file]) => `${scenario} in ${file}`)));
});

test('every test file that the page names exists', () => {
  const named = [...page.matchAll(/`([\w/-]+\.test\.ts)`/g)].map(([, file]) => file);
  expect(named.filter((file) => !existsSync(new URL(`../../e2e/${file}`, import.meta.url)))).toEqual([]);
});
