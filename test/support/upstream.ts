import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = process.env.PAWL_UPSTREAM ?? fileURLToPath(new URL('../../../shared/upstream', import.meta.url));

/** Other projects' real files are not part of this one. Tests that read them skip when they are absent. */
export const hasUpstream = existsSync(root);

/** The full path of one of them, such as `kyma/crds`. */
export const upstream = (path = '') => join(root, path);
