import { expect, test } from 'vitest';
import { localize } from '../../../../src/operations/kyma/rules/localize.js';

const digest = `@sha256:${'a'.repeat(64)}`;
const otherDigest = `@sha256:${'b'.repeat(64)}`;

function localized(text, copies) {
  const container = { image: text, env: [{ name: 'IMAGE', value: text }] };
  localize([container], copies);
  return { image: container.image, variable: container.env[0].value };
}

test.each([
  ['a.test/team/app:1', ['mirror.test/x/app:1'], 'mirror.test/x/app:1'],
  ['a.test/app:1', ['first.test/app:1', 'last.test/app:1'], 'first.test/app:1'],
  ['a.test/app:1', ['mirror.test/app:2', 'mirror.test/my-app:1'], 'a.test/app:1'],
  [`a.test/app:1${digest}`, [`mirror:5000/app:1${otherDigest}`], `mirror:5000/app:1${otherDigest}`],
  [`a.test/app${digest}`, [`mirror.test/app${digest}`], `mirror.test/app${digest}`],
  ['a.test:5000/app:1', ['localhost/app:1'], 'localhost/app:1'],
  ['app:1', ['app:1'], 'docker.io/library/app:1'],
  ['app:1', ['index.docker.io/team/app:1'], 'docker.io/team/app:1'],
])('%s with the copies %j is %s', (text, copies, wanted) => {
  expect(localized(text, copies)).toEqual({ image: wanted, variable: wanted });
});

test.each([
  'app',
  'https://a.test/app:1',
  '--image=a.test/app:1',
  'a.test/other:1,a.test/app:1',
  '/opt/app:1',
  `${'a-'.repeat(100_000)}/app:1`,
])('a variable that only resembles an image stays: case %#', (text) => {
  expect(localized(text, ['mirror.test/app:1', `mirror.test/app${digest}`]).variable).toBe(text);
});
