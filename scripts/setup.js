// Makes a fresh clone ready to run, and does nothing if it already is. It may import only Node's own modules.
import { spawnSync } from 'node:child_process';
import { existsSync, lstatSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const at = (...path) => join(root, ...path);
const readJson = (...path) => JSON.parse(readFileSync(at(...path), 'utf8'));
const changedAt = (path) => statSync(at(path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

function fail(message) {
  console.error(message);
  process.exit(1);
}

function npm(...args) {
  const { status } = spawnSync('npm', args, { cwd: root, stdio: 'inherit' });
  if (status !== 0) fail(`npm ${args.join(' ')} failed.`);
}

function installDependencies() {
  const { dependencies, devDependencies } = readJson('package.json');
  const names = Object.keys({ ...dependencies, ...devDependencies });
  const missing = names.filter((name) => !existsSync(at('node_modules', name, 'package.json')));

  // A linked folder is shared with others, and installing would empty it.
  if (lstatSync(at('node_modules'), { throwIfNoEntry: false })?.isSymbolicLink()) {
    if (missing.length > 0) fail(`node_modules links to a folder that lacks ${missing.join(', ')}.`);
    return;
  }
  const { packages } = readJson('package-lock.json');
  const isAsLocked = (name) =>
    readJson('node_modules', name, 'package.json').version === packages[`node_modules/${name}`]?.version;
  // npm writes this file last, so an interrupted install has none.
  const finished = existsSync(at('node_modules', '.package-lock.json'));
  if (finished && missing.length === 0 && names.every(isAsLocked)) return;

  console.log('Installing dependencies');
  npm('ci', '--include=dev', '--no-audit', '--no-fund');
}

function build() {
  const sources = readdirSync(at('src'), { recursive: true }).map((path) => join('src', path));
  const inputs = [...sources, 'tsconfig.json', 'package-lock.json', 'scripts/build.js'];
  const builtAt = changedAt('dist/workflow-bundle.js');
  if (inputs.every((path) => changedAt(path) < builtAt)) return;

  console.log('Building');
  npm('run', '--silent', 'build');
}

if (process.argv.includes('--build-only')) {
  // An install without development dependencies has no compiler, and runs a build made elsewhere.
  if (existsSync(at('node_modules', 'typescript'))) build();
} else {
  installDependencies();
  build();
}
