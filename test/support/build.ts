import { execFileSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const setup = fileURLToPath(new URL('../../scripts/setup.js', import.meta.url));
let checked = false;

/** Tests run the built CLI. `PAWL_SKIP_BUILD=1` saves the build while working on a test that does not. */
export function buildIfStale() {
  if (checked || process.env.PAWL_SKIP_BUILD) return;
  execFileSync(process.execPath, [setup, '--build-only'], { stdio: 'inherit' });
  checked = true;
}
