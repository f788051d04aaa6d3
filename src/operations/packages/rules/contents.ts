// What a package may ship, and how its objects are prepared for the cluster.
import { z } from 'zod';
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { firstIssue } from '../../../lib/schema.js';
import { describe, groupOf, isKind, keyOf, kinds, webhookKinds } from '../../../lib/kube/objects.js';
import { isWebhookConfiguration } from '../../../lib/kube/apply/kinds.js';
import { dependencySchema } from './dependencies.js';
import { packageKinds, webhookConfigurationName } from './names.js';
import { inRange } from './ranges.js';
import type { PackageKind, Revision, SharedSpec } from './types.js';

const texts = z.record(z.string(), z.string()).nullish();

const metaSchema = z.object({
  apiVersion: z.string().regex(/\/v1(alpha1|beta1)?$/, 'expected v1, v1beta1 or v1alpha1'),
  metadata: z.object({ labels: texts, annotations: texts }),
  spec: z
    .object({
      crossplane: z.object({ version: z.string() }).nullish(),
      dependsOn: z.array(dependencySchema).nullish(),
      capabilities: z.array(z.string()).nullish(),
    })
    .nullish(),
});

export interface Contents {
  meta: z.infer<typeof metaSchema>;
  objects: KubeObject[];
  /** Objects that only another kind of package may ship. */
  dropped: KubeObject[];
}

/** The Service that serves the provider's webhooks, and the CA that signed its certificate. */
export interface WebhookServer {
  service: { name: string; namespace: string; port: number };
  /** In base64. */
  caBundle: string;
}

interface Calling {
  clientConfig?: { url?: string; service?: object };
}

const inGroup = (group: string, ...names: string[]): Kind[] =>
  names.map((kind) => ({ apiVersion: `${group}/v1`, kind }));

export const managedResourceDefinition = {
  apiVersion: 'apiextensions.crossplane.io/v1alpha1',
  kind: 'ManagedResourceDefinition',
};

/** The kinds that each type of package may ship, at any API version. */
export const shippableKinds: Record<PackageKind, Kind[]> = {
  provider: [kinds.CustomResourceDefinition, ...webhookKinds, managedResourceDefinition],
  configuration: [
    ...inGroup(
      'apiextensions.crossplane.io',
      'CompositeResourceDefinition',
      'Composition',
      'ManagedResourceActivationPolicy',
    ),
    ...inGroup('ops.crossplane.io', 'Operation', 'CronOperation', 'WatchOperation'),
  ],
  function: [],
};

const isAnyOf = (object: Kind, candidates: Kind[]): boolean =>
  candidates.some((kind) => isKind(object, kind));

export const definesResource = (object: Kind): boolean =>
  isAnyOf(object, [kinds.CustomResourceDefinition, managedResourceDefinition]);

/** The error is retryable, because under the pull policy `Always` a fixed image may get the same tag. */
export const invalidPackage = (cause: string): PawlError =>
  new PawlError('InvalidPackage', `invalid package: ${cause}`);

export function nameSome(objects: KubeObject[], most = 10): string {
  const names = objects.map(describe).sort();
  return [...names.slice(0, most), ...(names.length > most ? [`and ${names.length - most} more`] : [])].join(
    ', ',
  );
}

export function readContents(documents: readonly KubeObject[], kind: PackageKind): Contents {
  const metas = documents.filter((each) => groupOf(each) === 'meta.pkg.crossplane.io');
  const wanted = packageKinds[kind].kind;
  if (!metas[0] || metas.length > 1) {
    throw invalidPackage(`it must have one object of meta.pkg.crossplane.io, but has ${metas.length}`);
  }
  if (metas[0].kind !== wanted) throw invalidPackage(`it is a ${metas[0].kind}, not a ${wanted}`);
  const meta = metaSchema.safeParse(metas[0]);
  if (!meta.success) throw invalidPackage(`${describe(metas[0])}: ${firstIssue(meta.error)}`);

  const shipped = documents.filter((each) => each !== metas[0]);
  const alien = shipped.filter((each) => !isAnyOf(each, Object.values(shippableKinds).flat()));
  if (alien.length > 0) throw invalidPackage(`no package may ship ${nameSome(alien)}`);
  // A function's CRDs only describe its input.
  const isSchema = (each: KubeObject): boolean =>
    kind === 'function' && isKind(each, kinds.CustomResourceDefinition);
  return {
    meta: meta.data,
    objects: shipped.filter((each) => isAnyOf(each, shippableKinds[kind])),
    dropped: shipped.filter((each) => !isAnyOf(each, shippableKinds[kind]) && !isSchema(each)),
  };
}

export function assertCompatible({ spec }: Revision, range: string | undefined, version: string): void {
  const fits = !range || spec.ignoreCrossplaneConstraints || inRange(version, range);
  if (fits) return;
  const cause =
    fits === undefined ? 'which is not a version range' : `but --crossplane-version is ${version}`;
  const message = `the package asks for Crossplane ${JSON.stringify(range)}, ${cause}; ignoreCrossplaneConstraints overrides this`;
  throw new PawlError('IncompatibleVersion', message, { retryable: false });
}

/** Such a provider can start before its CRDs exist. */
export const startsSafely = ({ status }: Revision): boolean =>
  !!status?.capabilities?.some((each) => /^safe[-_]?start$/i.test(each));

/** Gives the objects their names in the cluster, which are the same for active and inactive revisions. */
export function underFinalNames(objects: KubeObject[], pkg: KubeObject): KubeObject[] {
  const named = objects.map((object) =>
    isWebhookConfiguration(object)
      ? { ...object, metadata: { ...object.metadata, name: webhookConfigurationName(pkg) } }
      : object,
  );
  const last = new Map(named.map((object) => [keyOf(object), object]));
  const repeated = named.filter((object) => last.get(keyOf(object)) !== object);
  if (repeated.length > 0)
    throw invalidPackage(`it ships more than one object that would be ${nameSome(repeated)}`);
  return named;
}

function pointedAt({ service, caBundle }: WebhookServer, caller: Calling | undefined): Calling {
  const { url, ...config } = caller?.clientConfig ?? {};
  // A URL beside a Service is invalid, but its path still says which handler is meant.
  const path = typeof url === 'string' && URL.canParse(url) ? new URL(url).pathname : undefined;
  const clientConfig = { ...config, caBundle, service: { path, ...config.service, ...service } };
  return { ...caller, clientConfig };
}

function withWebhookServer(object: KubeObject, server: WebhookServer): KubeObject {
  if (isWebhookConfiguration(object) && Array.isArray(object.webhooks)) {
    return { ...object, webhooks: object.webhooks.map((webhook: Calling) => pointedAt(server, webhook)) };
  }
  const spec = object.spec as { conversion?: { strategy?: string; webhook?: Calling } } | undefined;
  if (!definesResource(object) || spec?.conversion?.strategy !== 'Webhook') return object;
  const webhook = { conversionReviewVersions: ['v1'], ...pointedAt(server, spec.conversion.webhook) };
  return { ...object, spec: { ...spec, conversion: { ...spec.conversion, webhook } } };
}

/** What a controlling revision applies. The input is shared with a cache, and is not changed. */
export function enrich(object: KubeObject, spec: SharedSpec, server: WebhookServer | undefined): KubeObject {
  const { labels, annotations } = object.metadata;
  const metadata = {
    ...object.metadata,
    labels: spec.commonLabels ? { ...labels, ...spec.commonLabels } : labels,
    annotations: spec.commonAnnotations ? { ...annotations, ...spec.commonAnnotations } : annotations,
  };
  return { ...(server ? withWebhookServer(object, server) : object), metadata };
}

/** Keeps a ManagedResourceDefinition's live state, which others set, unless the package says Active. */
export function keepingActivation(object: KubeObject, live: KubeObject | undefined): KubeObject {
  const stateOf = (each: KubeObject | undefined): unknown =>
    (each?.spec as { state?: string } | undefined)?.state;
  if (!isKind(object, managedResourceDefinition) || !stateOf(live) || stateOf(object) === 'Active')
    return object;
  return { ...object, spec: { ...(object.spec as object), state: stateOf(live) } };
}

/** Whether a live value includes a wanted one, allowing for added defaults and dropped empty values. */
export function holds(live: unknown, wanted: unknown): boolean {
  if (wanted === undefined || wanted === null) return true;
  if (typeof wanted !== 'object') return live === wanted || (live === undefined && !wanted);
  const members = (live ?? {}) as Record<string, unknown>;
  if (Array.isArray(wanted) && wanted.length !== (members.length ?? 0)) return false;
  return Object.entries(wanted).every(([key, value]) => holds(members[key], value));
}
