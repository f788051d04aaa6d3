// Reads OCM component descriptors, schema v2 and ocm.software/v3alpha1.
import { createHash } from 'node:crypto';
import { z } from 'zod';
import { PawlError } from '../../../lib/errors.js';
import { firstIssue } from '../../../lib/schema.js';
import type { LayerSource, ModuleTemplate } from './types.js';

const accessSchema = z.object({
  type: z.string(),
  localReference: z.string().optional(),
  digest: z.string().optional(),
  mediaType: z.string().optional(),
  imageReference: z.string().optional(),
});

const resourceSchema = z.object({
  name: z.string(),
  access: accessSchema,
  labels: z.array(z.object({ name: z.string(), value: z.unknown().optional() })).nullish(),
});

const contextSchema = z.object({
  baseUrl: z.string().optional(),
  subPath: z.string().optional(),
  componentNameMapping: z.string().optional(),
});

const identity = { name: z.string().min(1), version: z.string().min(1) };
const repositoryContexts = z.array(contextSchema).nullish();
const resources = z.array(resourceSchema).nullish();

const v2 = z.object({ component: z.object({ ...identity, repositoryContexts, resources }) });
const v3alpha1 = z.object({
  metadata: z.object(identity),
  repositoryContexts,
  spec: z.object({ resources }),
});

type Resource = z.infer<typeof resourceSchema>;
type RepositoryContext = z.infer<typeof contextSchema>;

export type Descriptor = z.infer<typeof v2>['component'];

/** What a descriptor says about installing its module. */
export interface DescribedRelease {
  version: string;
  source: LayerSource;
  config?: LayerSource;
  localizedImages: string[];
}

export const descriptorFile = 'component-descriptor.yaml';
const descriptorsPath = 'component-descriptors';
const layerAccess = ['localBlob', 'localOciBlob'];
const imageAccess = ['ociArtifact', 'ociRegistry'];
const neverInstalled = ['config', 'crds', 'default-cr', 'moduletemplate'];
const tarTypes = ['application/x-tar', 'application/x-tar+gzip', 'application/x-tgz'];

export const invalidDescriptor = (cause: string): PawlError =>
  new PawlError('InvalidDescriptor', `invalid OCM descriptor: ${cause}`);

function checked<T>(schema: z.ZodType<T>, value: unknown): T {
  const result = schema.safeParse(value);
  if (!result.success) throw invalidDescriptor(firstIssue(result.error));
  return result.data;
}

export function readDescriptor(raw: unknown): Descriptor {
  if (typeof raw !== 'object' || raw === null || Object.keys(raw).length === 0) {
    throw invalidDescriptor('it is empty or not an object');
  }
  const { apiVersion, meta } = raw as { apiVersion?: unknown; meta?: { schemaVersion?: unknown } };
  const schema = apiVersion ?? meta?.schemaVersion ?? 'v2';
  if (schema === 'v2') return checked(v2, raw).component;
  if (schema !== 'ocm.software/v3alpha1') {
    throw invalidDescriptor(`its schema is ${JSON.stringify(schema)}, not v2 or ocm.software/v3alpha1`);
  }
  const { metadata, spec, ...rest } = checked(v3alpha1, raw);
  return { ...metadata, ...spec, ...rest };
}

/** Reads a legacy template's component name and version. The version is as written, so may start with `v`. */
export function embeddedIdentity(template: ModuleTemplate): { componentName: string; version: string } {
  const { name, version } = readDescriptor(template.spec.descriptor);
  return { componentName: name, version };
}

/** The lookbehind keeps the regex from taking quadratic time on a long run of slashes. */
const withoutLastSlashes = (url: string): string => url.replace(/(?<!\/)\/+$/, '');

const descriptorsRoot = (repo: string): string => {
  const root = withoutLastSlashes(repo);
  return root.endsWith(`/${descriptorsPath}`) ? root : `${root}/${descriptorsPath}`;
};

/** The OCI repository that holds a component's descriptors and layers. */
export const repositoryOf = ({ repo, name }: Pick<LayerSource, 'repo' | 'name'>): string =>
  `${descriptorsRoot(repo)}/${name}`;

/** No tag can hold a `+`, so OCM spells a version's build metadata differently. */
export const tagOf = (version: string): string => version.replace('+', '.build-');

const accessTypeOf = ({ access }: Resource): string => access.type.replace(/\/v1$/, '');

/** A transfer appends the registry that the component went to, so the last context is the one in force. */
function effectiveContext({ repositoryContexts }: Descriptor): RepositoryContext {
  const context = repositoryContexts?.at(-1);
  if (!context) throw invalidDescriptor('it has no repository context');
  return context;
}

function mappedName(descriptor: Descriptor): string {
  const mapping = effectiveContext(descriptor).componentNameMapping || 'urlPath';
  if (mapping === 'urlPath') return descriptor.name;
  if (mapping === 'sha256-digest') return createHash('sha256').update(descriptor.name).digest('hex');
  throw invalidDescriptor(`componentNameMapping ${JSON.stringify(mapping)} is not urlPath or sha256-digest`);
}

function layersOf({ resources }: Descriptor): Resource[] {
  const unknown = resources?.find(
    (resource) => ![...layerAccess, ...imageAccess].includes(accessTypeOf(resource)),
  );
  if (unknown) {
    throw invalidDescriptor(
      `resource ${unknown.name} has the unsupported access type ${unknown.access.type}`,
    );
  }
  return resources?.filter((resource) => layerAccess.includes(accessTypeOf(resource))) ?? [];
}

function layerDigest(layer: Resource): string {
  const digest = accessTypeOf(layer) === 'localBlob' ? layer.access.localReference : layer.access.digest;
  if (!digest) throw invalidDescriptor(`resource ${layer.name} names no digest`);
  return digest;
}

function credentialSelector(layer: Resource): Pick<LayerSource, 'credSecretSelector'> {
  const label = layer.labels?.find(({ name }) => name === 'oci-registry-cred');
  if (!label) return {};
  const matchLabels = z.record(z.string(), z.string()).safeParse(label.value).data;
  // An empty selector would offer every Secret of the control plane.
  if (!matchLabels || Object.keys(matchLabels).length === 0) {
    throw invalidDescriptor(`label oci-registry-cred of resource ${layer.name} is not a map of labels`);
  }
  return { credSecretSelector: { matchLabels } };
}

function releaseFrom(
  descriptor: Descriptor,
  repo: string,
  installed: Resource,
  extras: (layer: Resource) => Partial<LayerSource> = () => ({}),
): DescribedRelease {
  const sourceOf = (layer: Resource): LayerSource => ({
    repo,
    name: mappedName(descriptor),
    ref: layerDigest(layer),
    type: tarTypes.includes(layer.access.mediaType ?? '') ? 'oci-dir' : 'oci-ref',
    ...extras(layer),
  });
  const config = layersOf(descriptor).find(({ name }) => name === 'config');
  return {
    version: descriptor.version,
    source: sourceOf(installed),
    ...(config && { config: sourceOf(config) }),
    localizedImages: (descriptor.resources ?? []).flatMap(({ access }) =>
      access.type === 'ociArtifact' && access.imageReference ? [access.imageReference] : [],
    ),
  };
}

/** The release of a descriptor that was pulled from `registry`, which also serves its layers. */
export function releaseOf(descriptor: Descriptor, registry: string): DescribedRelease {
  const installed = layersOf(descriptor).find(({ name }) => name === 'raw-manifest');
  if (!installed) throw invalidDescriptor('it has no layer named raw-manifest');
  return releaseFrom(descriptor, registry, installed);
}

/** The release of an embedded descriptor, which itself says where its layers are. */
export function legacyReleaseOf(descriptor: Descriptor): DescribedRelease {
  const { baseUrl, subPath } = effectiveContext(descriptor);
  if (!baseUrl) throw invalidDescriptor('its last repository context has no baseUrl');
  const installed = layersOf(descriptor).findLast(({ name }) => !neverInstalled.includes(name));
  if (!installed) throw invalidDescriptor('it has no layer to install');
  const repo = descriptorsRoot([withoutLastSlashes(baseUrl), subPath].filter(Boolean).join('/'));
  return releaseFrom(descriptor, repo, installed, credentialSelector);
}
