// Strips the types, which `npm run typecheck` checks, and makes the workflow bundle, which a worker would
// otherwise build at every start.
import { createHash } from 'node:crypto';
import { chmod, copyFile, mkdir, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { transformFile } from '@swc/core';
import { bundleWorkflowCode, DefaultLogger } from '@temporalio/worker';

const at = (...path) => join(fileURLToPath(new URL('..', import.meta.url)), ...path);
const jsc = { parser: { syntax: 'typescript' }, target: 'es2023', transform: { verbatimModuleSyntax: true } };

async function compile(source) {
  const { code } = await transformFile(at('src', source), { jsc, swcrc: false });
  const target = at('dist', source.replace(/\.ts$/, '.js'));
  await mkdir(dirname(target), { recursive: true });
  await writeFile(target, code);
}

/** Any change of code or dependencies makes another build, so nobody has to judge whether runs still replay. */
async function buildIdOf(sources) {
  const hash = createHash('sha256');
  for (const path of [at('package-lock.json'), ...sources.toSorted().map((source) => at('src', source))])
    hash.update(await readFile(path));
  return `build-${hash.digest('hex').slice(0, 12)}`;
}

await rm(at('dist'), { recursive: true, force: true });
const files = await readdir(at('src'), { recursive: true });
const sources = files.filter((path) => path.endsWith('.ts'));
await Promise.all(sources.map(compile));
for (const asset of files.filter((path) => /\.(html|css|svg)$/.test(path)))
  await copyFile(at('src', asset), at('dist', asset));
await writeFile(at('dist/engine/build-id.js'), `export const buildId = '${await buildIdOf(sources)}';\n`);
await chmod(at('dist/cli/main.js'), 0o755);

const { code } = await bundleWorkflowCode({
  workflowsPath: at('dist/workflows/index.js'),
  workflowInterceptorModules: [at('dist/workflows/runner/interceptors.js')],
  preloadModules: [at('dist/workflows/runner/no-stacks.js')],
  logger: new DefaultLogger('WARN'),
});
await writeFile(at('dist/workflow-bundle.js'), code);
