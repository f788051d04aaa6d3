// Turns an author's files into a component, if they pass the checks.
import { moduleLimits } from '../../activities/kyma/sources/sources.js';
import { type Component, fileResource, tarResource } from '../../operations/kyma/rules/component.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import { crdsIn } from '../../lib/kube/apply/kinds.js';
import { normalized } from '../../lib/kube/apply/normalize.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { parseManifests, yamlLimits } from '../../lib/kube/yaml.js';
import { tooLarge } from '../../lib/oci/errors.js';
import { toYaml } from '../../lib/to-yaml.js';
import { counted, printable } from '../terminal.js';
import { templateOf } from './catalog.js';
import { findingsIn } from './checks.js';
import type { Module } from './config.js';
import { readObjects, type Shipped, sourceOf } from './files.js';
import { imagesIn } from './images.js';
import { isNamespaced } from './scopes.js';

export interface Checked {
  component: Component;
  template: KubeObject;
  objectCount: number;
}

const problemsShown = 20;

/** The same objects always give the same text, whatever their files' comments, line ends or order of keys. */
export const streamOf = (objects: KubeObject[]): string =>
  objects.map((object) => toYaml(object, { noRefs: true, sortKeys: true, lineWidth: -1 })).join('---\n');

const invalid = (message: string): PawlError => new PawlError('InvalidModule', message);

async function readDefaultCr(path: string): Promise<Shipped> {
  const [first, ...more] = await readObjects(path);
  if (!first || more.length > 0) throw invalid(`${sourceOf(path)} must hold one object, the default CR`);
  return { ...first, object: normalized(first.object, undefined) };
}

/** Reads the layer as an install will, which applies the limits to the module as a whole. */
function assertReadable(layer: Buffer | string, manifest: string, objects: KubeObject[]): void {
  const source = 'the packed manifest';
  if (Buffer.byteLength(layer) > moduleLimits.layerBytes) throw tooLarge(source, moduleLimits.layerBytes);
  if (digestOf(parseManifests(manifest, { source })) !== digestOf(objects))
    throw new PawlError('Internal', `${source} does not read back as it was written`);
}

export async function checkModule(module: Module, warn: (text: string) => void): Promise<Checked> {
  const { name, version, manager } = module;
  const defaultCr = module.defaultCR ? await readDefaultCr(module.defaultCR) : undefined;
  const shipped = await readObjects(module.manifest, [module.defaultCR, module.configFile]);
  if (shipped.length === 0) throw invalid(`${sourceOf(module.manifest)} has no objects`);
  if (shipped.length > yamlLimits.objects)
    throw invalid(`${module.manifest} has more than ${yamlLimits.objects} objects`);

  const findings = findingsIn({ shipped, defaultCr, manager });
  for (const { message, isWarning } of findings) if (isWarning) warn(message);
  const problems = findings.filter(({ isWarning }) => !isWarning).map(({ message }) => printable(message));
  if (problems.length > 0) {
    const more = problems.length > problemsShown ? [`and ${problems.length - problemsShown} more`] : [];
    const heading = `${counted(problems.length, 'problem')}, so nothing was pushed:`;
    throw invalid([heading, ...problems.slice(0, problemsShown), ...more].join('\n  '));
  }

  const objects = shipped.map(({ object }) => object);
  const data = defaultCr?.object;
  const template = templateOf(module, data, !!data && !isNamespaced(data, crdsIn(objects)));
  const manifest = streamOf(objects);
  const layer = await tarResource('raw-manifest', 'manifest.yaml', manifest);
  assertReadable(layer.content, manifest, objects);
  const resources = [
    layer,
    ...(data ? [await tarResource('default-cr', 'default-cr.yaml', streamOf([data]))] : []),
    fileResource('moduletemplate', streamOf([template])),
  ];
  return {
    component: { name, version, resources, images: imagesIn(objects) },
    template,
    objectCount: objects.length,
  };
}
