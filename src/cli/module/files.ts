// Reads an author's objects from a file, a folder or the standard input.
import { createReadStream } from 'node:fs';
import { readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { moduleLimits } from '../../activities/kyma/sources/sources.js';
import { messageOf, PawlError, withContext } from '../../lib/errors.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { decodeText, parseManifests } from '../../lib/kube/yaml.js';
import { tooLarge } from '../../lib/oci/errors.js';
import { collect, limited } from '../../lib/oci/streams.js';
import { quote } from '../../lib/shell.js';
import { helmAction, unrendered } from './helm.js';

export interface Shipped {
  object: KubeObject;
  /** The file that it is in. */
  source: string;
}

export const isUrl = (path: string): boolean => /^https?:\/\//.test(path);

export const sourceOf = (path: string): string => (path === '-' ? 'standard input' : path);

const invalid = (message: string): PawlError => new PawlError('InvalidModule', message);

export async function readText(path: string): Promise<string> {
  if (isUrl(path))
    throw invalid('a manifest or a default CR cannot be a URL: download it, and give the file');
  try {
    const stream = path === '-' ? process.stdin : createReadStream(path);
    return decodeText(await collect(limited(stream, moduleLimits.unpackedBytes, 'it')));
  } catch (error) {
    throw withContext(`cannot read ${sourceOf(path)}`, error);
  }
}

/** The command that renders a folder, if this file shows that it holds sources and not objects. */
function rendererOf(file: string): string | undefined {
  const folder = quote(dirname(file));
  if (/^(kustomization\.ya?ml|Kustomization)$/.test(basename(file))) return `kubectl kustomize ${folder}`;
  return basename(file) === 'Chart.yaml'
    ? `helm template <release> ${folder} --namespace <namespace> --include-crds`
    : undefined;
}

function assertRendered(file: string): void {
  const renderer = rendererOf(file);
  if (renderer) throw invalid(`${file} must be rendered first: ${renderer} | pawl module publish - ...`);
}

/** In the order of their names, without hidden ones. */
async function filesIn(folder: string): Promise<string[]> {
  const names = (await readdir(folder)).filter((name) => !name.startsWith('.')).sort();
  const paths = names.map((name) => join(folder, name));
  paths.forEach(assertRendered);
  const files: string[] = [];
  for (const path of paths) {
    if ((await stat(path)).isDirectory()) files.push(...(await filesIn(path)));
    else if (/\.(ya?ml|json)$/i.test(path)) files.push(path);
  }
  return files;
}

/** What a text that is no manifest probably is. */
function likelyCause(text: string, source: string): string | undefined {
  const line = text.split('\n').findIndex((each) => helmAction.test(each));
  if (line >= 0) return `Line ${line + 1} ${unrendered}`;
  if (/^(resources:|apiVersion: kustomize\.config\.k8s\.io)/m.test(text) && !/^name:/m.test(text))
    return 'If it is a kustomization, publish the output of "kubectl kustomize"';
  return /module-config\.ya?ml$/.test(source) ? 'Give this file with --config-file' : undefined;
}

function objectsIn(text: string, source: string): Shipped[] {
  try {
    return parseManifests(text, { source }).map((object) => ({ object, source }));
  } catch (error) {
    const cause = likelyCause(text, source);
    throw cause ? invalid(`${messageOf(error)}. ${cause}`) : error;
  }
}

/** A folder's files that are among `except` are left out. */
export async function readObjects(path: string, except: (string | undefined)[] = []): Promise<Shipped[]> {
  assertRendered(path);
  // A path that cannot be looked at is read as a file, which gives the error.
  const isFolder = path !== '-' && (await stat(path).catch(() => undefined))?.isDirectory();
  const left = await Promise.all(except.map((file) => file && realpath(file).catch(() => undefined)));
  const shipped: Shipped[] = [];
  let bytes = 0;
  for (const file of isFolder ? await filesIn(path) : [path]) {
    if (isFolder && left.includes(await realpath(file))) continue;
    const text = await readText(file);
    bytes += Buffer.byteLength(text);
    if (bytes > moduleLimits.unpackedBytes) throw tooLarge(sourceOf(path), moduleLimits.unpackedBytes);
    shipped.push(...objectsIn(text, sourceOf(file)));
  }
  return shipped;
}
