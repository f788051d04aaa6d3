// Other projects' programs, which are no part of this one. docs/explanation/real-things.md says what `PAWL_PEERS` holds.
import { readdir, readFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { output } from '../../support/cli.js';
import { pushImage } from '../../support/node/images.js';
import { whyNoNodes } from '../../support/node/machine.js';
import type { Programs } from '../../support/node/programs.js';

const { PAWL_PEERS: root } = process.env;
export const whyNoPeers = root ? whyNoNodes() : 'PAWL_PEERS is not set';

export const binary = (name: string) => resolve(root, 'bin', name);
export const source = (project: string, path = '') => resolve(root, 'src', project, path);

const published = 'europe-docker.pkg.dev/kyma-project/prod';
export const images = {
  'lifecycle-manager': `${published}/lifecycle-manager:latest`,
  pawl: 'images.test/pawl:latest',
  watcher: `${published}/runtime-watcher:2.1.12`,
  certManager: 'images.test/cert-manager:latest',
  operator: `${published}/template-operator:1.0.5`,
};
export type Manager = 'lifecycle-manager' | 'pawl';

export const objectsIn = async (file: string) => parseManifests(await readFile(file, 'utf8'));

export const kustomize = async ({ env }: Programs, dir: string) =>
  parseManifests(await output('kubectl', ['kustomize', dir], { env }));

async function filesBelow(project: string, folder: string) {
  const entries = await readdir(source(project, folder), { recursive: true, withFileTypes: true });
  const files = entries.filter((each) => each.isFile()).map((each) => join(each.parentPath, each.name));
  const start = source(project).length + 1;
  return Object.fromEntries(
    await Promise.all(files.map(async (file) => [file.slice(start), await readFile(file)])),
  );
}

/** Puts each ready binary where its maker's image has it. */
export async function pushPeerImages(registryUrl: string) {
  const push = async (image: string, name: string, at: string, more = {}) =>
    pushImage(registryUrl, image, { [at]: await readFile(binary(name)), 'tmp/': '', ...more }, [`/${at}`]);
  const webhook = await filesBelow('lifecycle-manager', 'skr-webhook');
  await push(images['lifecycle-manager'], 'lifecycle-manager', 'manager', webhook);
  await push(images.certManager, 'cert-manager', 'controller');
  await push(images.watcher, 'runtime-watcher', 'webhook');
  await push(
    images.operator,
    'template-operator',
    'manager',
    await filesBelow('template-operator', 'module-data'),
  );
}
