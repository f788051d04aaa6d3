import { describe, expect, test } from 'vitest';
import {
  credentialsFor,
  credentialsInSecret,
  parseDockerConfig,
} from '../../../../src/lib/oci/credentials.js';
import { parseReference } from '../../../../src/lib/oci/reference.js';

const digest = `sha256:${'a'.repeat(64)}`;
const base64 = (text) => Buffer.from(text).toString('base64');

describe('references', () => {
  test.each([
    ['reg.test/a/b:1.0', { origin: 'https://reg.test', path: 'a/b', tag: '1.0' }],
    [`reg.test:5000/a:v1@${digest}`, { origin: 'https://reg.test:5000', tag: 'v1', digest }],
    ['http://reg.test/a', { origin: 'http://reg.test', host: 'reg.test' }],
    ['127.0.0.1:5000/a', { origin: 'http://127.0.0.1:5000' }],
    ['localhost/a', { origin: 'http://localhost' }],
    ['[::1]:5000/a', { origin: 'http://[::1]:5000' }],
    ['https://localhost:5000/a', { origin: 'https://localhost:5000' }],
    ['127.0.0.1.reg.test/a', { origin: 'https://127.0.0.1.reg.test' }],
    [' Reg.Test//a/ ', { origin: 'https://reg.test', path: 'a' }],
    ['docker.io/nginx:1', { origin: 'https://registry-1.docker.io', path: 'library/nginx' }],
    ['team/app:1', { origin: 'https://default.test', path: 'team/app', tag: '1' }],
    ['app:1', { origin: 'https://default.test', path: 'app', tag: '1' }],
  ])('%s is read', (text, want) => {
    expect(parseReference(text, 'default.test')).toMatchObject(want);
  });

  test.each([
    ['', 'host'],
    ['reg.test', 'repository name'],
    ['reg.test:99999/a', 'host'],
    ['reg.test/Upper', 'repository name'],
    ['reg.test/a/../b', 'repository name'],
    ['reg.test/a?b', 'repository name'],
    ['reg.test/a:1+2', 'tag'],
    ['reg.test/a@sha256:abc', 'digest'],
  ])('%j is refused for its %s', (text, cause) => {
    expect(() => parseReference(text)).toThrow(cause);
  });

  test('a password typed into a reference is not repeated', () => {
    expect(() => parseReference('https://me:hunter2@reg.test/a')).toThrow(/^"https:\/\/…@reg.test\/a"/);
  });
});

describe('Docker configurations', () => {
  const config = (auths) => parseDockerConfig(JSON.stringify({ auths }), 'the file');
  const login = { username: 'me', password: 'a:b' };

  test.each([
    { why: 'the host matches', key: 'reg.test', image: 'reg.test/a', want: 1 },
    { why: 'a scheme and API path are ignored', key: 'https://reg.test/v2/', image: 'reg.test/a', want: 1 },
    { why: 'Docker Hub has other names', key: 'https://index.docker.io/v1/', image: 'docker.io/a', want: 1 },
    { why: 'a star stands for a label', key: '*.reg.test', image: 'eu.reg.test/a', want: 1 },
    { why: 'a star stands for one label only', key: '*.reg.test', image: 'a.eu.reg.test/a', want: 0 },
    { why: 'another port is another registry', key: 'reg.test', image: 'reg.test:5000/a', want: 0 },
    { why: 'a path covers what is below it', key: 'reg.test/team', image: 'reg.test/team/a', want: 1 },
    { why: 'a path matches whole segments', key: 'reg.test/team', image: 'reg.test/teammate', want: 0 },
  ])('$why', ({ key, image, want }) => {
    expect(credentialsFor(config({ [key]: login }), parseReference(image))).toHaveLength(want);
  });

  test('the most specific entry is tried first', () => {
    const found = credentialsFor(
      config({ 'r.test': login, 'r.test/a': login }),
      parseReference('r.test/a/b'),
    );
    expect(found.map(({ registry }) => registry)).toEqual(['r.test/a', 'r.test']);
  });

  test.each([[login], [{ auth: base64('me:a:b') }], [{ auth: base64('me:a:b\n') }]])(
    '%j is one login',
    (entry) => {
      const saved = `\uFEFF${JSON.stringify({ auths: { 'r.test': entry } }, null, 2)}\n`.replaceAll(
        '\n',
        '\r\n',
      );
      expect(parseDockerConfig(saved, 'the file')[0].basic).toBe(base64('me:a:b'));
    },
  );

  test('a Secret is read under either key, and its errors quote nothing', () => {
    const secret = (key, text) => ({
      metadata: { namespace: 'n', name: 's' },
      data: { [key]: base64(text) },
    });
    expect(credentialsInSecret(secret('.dockercfg', JSON.stringify({ 'r.test': login })))).toHaveLength(1);
    expect(() => credentialsInSecret(secret('other', ''))).toThrow('Secret n/s has no key .dockerconfigjson');
    expect(() => credentialsInSecret(secret('.dockerconfigjson', '{"auths": hunter2}'))).toThrow(
      /^Secret n\/s does not hold a Docker configuration in JSON$/,
    );
  });
});
