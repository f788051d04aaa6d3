import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { run } from '../../support/cli.js';

const root = mkdtempSync(join(tmpdir(), 'pawl-test-'));
afterAll(() => rmSync(root, { recursive: true }));

const installed = (folder, version = '1.0.0') => ({
  [`${folder}/typescript/package.json`]: JSON.stringify({ version }),
  [`${folder}/.package-lock.json`]: '{}',
});

/** Runs the script in a small project whose `npm` only notes what it was asked. */
async function setUp(files, { link = false, edited = false } = {}) {
  const dir = mkdtempSync(join(root, 'project-'));
  const all = {
    'package.json': JSON.stringify({ type: 'module', devDependencies: { typescript: '^1.0.0' } }),
    'package-lock.json': JSON.stringify({ packages: { 'node_modules/typescript': { version: '1.0.0' } } }),
    'src/cli/main.ts': '',
    'bin/npm': '#!/bin/sh\necho "$*" >> calls\n',
    ...files,
  };
  for (const [path, text] of Object.entries(all)) {
    mkdirSync(dirname(join(dir, path)), { recursive: true });
    writeFileSync(join(dir, path), text, { mode: 0o755 });
  }
  cpSync(new URL('../../../scripts/setup.js', import.meta.url), join(dir, 'scripts/setup.js'));
  if (link) symlinkSync('shared', join(dir, 'node_modules'));
  const later = (path, seconds) => utimesSync(join(dir, path), new Date(), Date.now() / 1000 + seconds);
  if ('dist/workflow-bundle.js' in files) later('dist/workflow-bundle.js', 10);
  if (edited) later('src/cli/main.ts', 20);

  const { code } = await run(process.execPath, ['scripts/setup.js'], {
    cwd: dir,
    env: { PATH: join(dir, 'bin') },
  });
  const calls = existsSync(join(dir, 'calls')) ? readFileSync(join(dir, 'calls'), 'utf8') : '';
  return { code, did: calls.match(/\b(ci|build)\b/g) ?? [] };
}

const built = { 'dist/workflow-bundle.js': '' };
const fresh = { ...built, ...installed('node_modules') };

test.each([
  { why: 'a fresh clone is installed and built', files: {}, did: ['ci', 'build'] },
  { why: 'a project that is up to date is left alone', files: fresh, did: [] },
  { why: 'an edited source is built', files: fresh, edited: true, did: ['build'] },
  {
    why: 'a version that is not the locked one is replaced',
    files: { ...built, ...installed('node_modules', '0.9.0') },
    did: ['ci'],
  },
  {
    why: 'an interrupted install is redone',
    files: { ...built, 'node_modules/typescript/package.json': '{"version":"1.0.0"}' },
    did: ['ci'],
  },
  {
    why: 'linked dependencies are used as they are',
    files: installed('shared', '0.9.0'),
    link: true,
    did: ['build'],
  },
  {
    why: 'linked dependencies are never reinstalled',
    files: { 'shared/other': '' },
    link: true,
    code: 1,
    did: [],
  },
])('$why', async ({ files, did, code = 0, link, edited }) => {
  expect(await setUp(files, { link, edited })).toEqual({ code, did });
});
