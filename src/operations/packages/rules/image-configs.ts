// What Crossplane's ImageConfigs say of an image. For each purpose, the longest matching prefix wins.
import { z } from 'zod';
import { PawlError } from '../../../lib/errors.js';
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { aliasesOf, formatReference, type Reference } from '../../../lib/oci/reference.js';
import { firstIssue } from '../../../lib/schema.js';
import { runtimeConfigKind } from './names.js';
import type { SharedSpec } from './types.js';

export const imageConfigKind: Kind = { apiVersion: 'pkg.crossplane.io/v1beta1', kind: 'ImageConfig' };

/** On a revision: a digest of the ImageConfigs and keys under which its image was admitted. */
export const stampAnnotation = 'pawl.dev/image-config';

// Strict throughout, because a field that Pawl does not know may be a demand.
const { strictObject: object } = z;
const name = z.string().min(1);

const matchImages = z.array(object({ type: z.literal('Prefix').optional(), prefix: z.string() }));

const authoritySchema = object({
  name: z.string(),
  key: object({ secretRef: object({ name, key: name }), hashAlgorithm: z.string().optional() }).optional(),
  keyless: z.unknown().optional(),
  attestations: z.array(object({ name: z.string(), predicateType: name })).optional(),
});

const runtimeConfigRef = object({
  apiVersion: z.literal(runtimeConfigKind.apiVersion).optional(),
  kind: z.literal(runtimeConfigKind.kind).optional(),
  name,
});

const specSchema = object({
  matchImages,
  rewriteImage: object({ prefix: name }).optional(),
  registry: object({
    authentication: object({ pullSecretRef: object({ name: z.string().optional() }) }).optional(),
  }).optional(),
  verification: object({
    provider: z.literal('Cosign'),
    cosign: object({ authorities: z.array(authoritySchema).min(1) }),
  }).optional(),
  runtime: object({ configRef: runtimeConfigRef.optional() }).optional(),
});

type Spec = z.infer<typeof specSchema>;
export type Authority = z.infer<typeof authoritySchema>;

/** One of the authorities must vouch for the image. */
export interface Demand {
  config: string;
  authorities: Authority[];
}

export interface Route {
  /** The name after any rewrite, with its registry spelled out. */
  image: string;
  reference: Reference;
  pullSecrets: { name: string }[];
  /** The name of the DeploymentRuntimeConfig. */
  runtimeConfig: string;
  demand?: Demand;
  applied: { name: string; reason: string }[];
}

interface Match {
  config: string;
  spec: Spec;
  prefix: string;
  /** What follows the prefix in the image's name. */
  rest: string;
}

const invalid = (config: string, cause: string): PawlError =>
  new PawlError('InvalidImageConfig', `ImageConfig ${config} cannot be honoured: ${cause}`);

function read<T>({ metadata, spec }: KubeObject, schema: z.ZodType<T>): T {
  const result = schema.safeParse(spec ?? { matchImages: [] });
  if (!result.success) throw invalid(metadata.name, firstIssue(result.error));
  return result.data;
}

/** The best match first. An unreadable config blocks what it matches, or everything if that is unclear. */
function matchesOf(configs: KubeObject[], spellings: string[]): Match[] {
  const matches = configs.flatMap((config) =>
    read(config, z.object({ matchImages })).matchImages.flatMap(({ prefix }) => {
      const rest = spellings.find((each) => each.startsWith(prefix))?.slice(prefix.length);
      if (rest === undefined) return [];
      return { config: config.metadata.name, spec: read(config, specSchema), prefix, rest };
    }),
  );
  return matches.sort((a, b) => b.prefix.length - a.prefix.length || (a.config < b.config ? -1 : 1));
}

/** A name in the default registry counts with and without it, since a dependency's is always spelled out. */
function spellingsOf(image: string, parse: (image: string) => Reference): string[] {
  const reference = parse(image);
  const full = formatReference(reference);
  const isInDefault = parse('any/name').host === reference.host;
  return [image, full, ...(isInDefault ? [full.slice(reference.host.length + 1)] : [])];
}

/** A demand is not escaped by another name for the same registry, and an empty prefix covers every image. */
function demandOn(
  configs: KubeObject[],
  image: string,
  parse: (image: string) => Reference,
): Match | undefined {
  const reference = parse(image);
  const aliases = aliasesOf(reference.host).map((host) => formatReference({ ...reference, host }));
  const spellings = [image, ...aliases].flatMap((each) => spellingsOf(each, parse));
  return matchesOf(configs, spellings).find((each) => each.spec.verification);
}

/** As in Crossplane, the rewrite comes first, and all else is matched against the rewritten name. */
export function routeOf(
  configs: KubeObject[],
  given: string,
  spec: SharedSpec,
  parse: (image: string) => Reference,
): Route {
  const best = (image: string, has: (spec: Spec) => unknown): Match | undefined =>
    matchesOf(configs, spellingsOf(image, parse)).find((match) => match.prefix && has(match.spec));
  const secretOf = (each?: Spec): string | undefined => each?.registry?.authentication?.pullSecretRef.name;

  const rewrite = best(given, (each) => each.rewriteImage);
  const image = rewrite ? `${rewrite.spec.rewriteImage?.prefix}${rewrite.rest}` : given;
  const reference = parse(image);
  const login = best(image, secretOf);
  const runtime = best(image, (each) => each.runtime);
  const runtimeConfig = runtime?.spec.runtime?.configRef?.name;
  // Unlike in Crossplane, a rewrite does not lift a demand.
  const verify = demandOn(configs, image, parse) ?? demandOn(configs, given, parse);
  const authorities = verify?.spec.verification?.cosign.authorities;

  const secrets = [...(spec.packagePullSecrets ?? []).map((each) => each.name), secretOf(login?.spec)];
  const reasons = {
    RewriteImage: rewrite,
    SetImagePullSecret: login,
    VerifyImage: verify,
    ConfigureRuntime: runtimeConfig ? runtime : undefined,
  };
  return {
    image: formatReference(reference),
    reference,
    pullSecrets: [...new Set(secrets)].flatMap((each) => (each ? { name: each } : [])),
    runtimeConfig: runtimeConfig ?? spec.runtimeConfigRef?.name ?? 'default',
    demand: verify && authorities && { config: verify.config, authorities },
    applied: Object.entries(reasons).flatMap(([reason, match]) =>
      match ? { name: match.config, reason } : [],
    ),
  };
}

/** A runtime config may replace the package's image, but not by one that nobody checked. */
export function assertRunsWhatIsSigned(
  { demand, runtimeConfig, podImage }: Route & { podImage: string },
  replacement: unknown,
): void {
  if (!demand || replacement === undefined || replacement === podImage) return;
  const cause = `DeploymentRuntimeConfig ${runtimeConfig} runs another image than the signed one`;
  throw invalid(demand.config, cause);
}
