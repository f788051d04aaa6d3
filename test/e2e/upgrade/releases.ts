import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Every released commit. The suite upgrades from each. */
export const releases = [{ version: '0.1.0', commit: '33122ea3e50c7ada7fec9721c96cc5a04b4da8aa' }];

const root = fileURLToPath(new URL('../../..', import.meta.url));
const exec = promisify(execFile);

const lockedIn = (folder) => JSON.parse(readFileSync(join(folder, 'package-lock.json'), 'utf8')).packages;

function hasAllLockedBy(folder) {
  const today = lockedIn(root);
  return Object.entries(lockedIn(folder)).every(
    ([path, { version }]) => !path || today[path]?.version === version,
  );
}

/** Builds a commit of this repository in `folder`, and answers the path of its `pawl`. */
export async function buildRelease(commit: string, folder: string) {
  await mkdir(folder, { recursive: true });
  const archive = join(folder, 'source.tar');
  await exec('git', ['archive', '--output', archive, commit], { cwd: root });
  await exec('tar', ['-xf', archive], { cwd: folder });
  if (hasAllLockedBy(folder)) await symlink(join(root, 'node_modules'), join(folder, 'node_modules'));
  // It installs the dependencies if there are none.
  await exec(process.execPath, ['scripts/setup.js'], { cwd: folder });
  return join(folder, 'dist/cli/main.js');
}
