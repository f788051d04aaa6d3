// Validates a custom resource against a CRD that the server does not have yet. The server validates the
// defaults in a CRD's schema, so Pawl dry-runs a CRD whose default value is the resource.
import { ApiError } from '../errors.js';
import { isRecord } from '../../json.js';
import { describe } from '../objects.js';
import type { KubeObject } from '../types.js';
import { type Crd, versionIn } from './kinds.js';
import { editor } from './ownership.js';
import { ignoreRefusal, isInvalid, refusal } from './refusals.js';
import type { Release } from './release.js';

interface Rule {
  rule: string;
  message?: string;
}

interface Schema {
  default?: unknown;
  nullable?: boolean;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-validations'?: Rule[];
}

const faultInDefault = /spec\.validation\.openAPIV3Schema\.default\b\.?(: )?/g;

/** The server has already accepted the CRD, so its schema is well formed. */
const schemaOf = (crd: Crd | undefined, resource: KubeObject): Schema =>
  versionIn(crd, resource)?.schema?.openAPIV3Schema ?? {};

/** Fills in defaults and drops nulls, as the server does. Paths of unknown fields are added to `unknown`. */
function completed(value: unknown, schema: Schema, path: string, unknown: string[]): unknown {
  const { items, properties = {}, additionalProperties } = schema;
  if (Array.isArray(value))
    return items ? value.map((item, index) => completed(item, items, `${path}[${index}]`, unknown)) : value;
  if (!isRecord(value)) return value;
  const isResource = path === '' || schema['x-kubernetes-embedded-resource'];
  const members = Object.keys({ ...value, ...properties }).map((name) => {
    if (isResource && ['apiVersion', 'kind', 'metadata'].includes(name)) return [name, value[name]];
    const member = Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    if (!member && !schema['x-kubernetes-preserve-unknown-fields']) unknown.push(`${path}.${name}`);
    if (typeof member !== 'object') return [name, value[name]];
    const given = value[name] === null && member.nullable ? null : (value[name] ?? member.default);
    return [name, completed(given, member, `${path}.${name}`, unknown)];
  });
  return Object.fromEntries(members);
}

/** Rules that compare with the old value are taken out: the server would compare a default with itself. */
function withoutTransitionRules(schema: Schema, removed: Rule[] = []): Schema {
  const { properties, items, additionalProperties, 'x-kubernetes-validations': rules } = schema;
  const inner = (child: Schema): Schema => withoutTransitionRules(child, removed);
  const isTransition = ({ rule }: Rule): boolean => /\boldSelf\b/.test(rule);
  removed.push(...(rules ?? []).filter(isTransition));
  return {
    ...schema,
    properties:
      properties &&
      Object.fromEntries(Object.entries(properties).map(([name, child]) => [name, inner(child)])),
    items: items && inner(items),
    additionalProperties:
      typeof additionalProperties === 'object' ? inner(additionalProperties) : additionalProperties,
    'x-kubernetes-validations': rules?.filter((rule) => !isTransition(rule)),
  };
}

/** The server does not validate a default's metadata, so this checks it on a ConfigMap, whose rules match. */
async function checkMetadata(
  release: Release,
  { metadata }: KubeObject,
  namespace = 'default',
): Promise<void> {
  const standIn = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { ...metadata, namespace } };
  await release
    .pass(() => release.client.apply(standIn, { manager: editor, dryRun: true }))
    .catch((error: unknown) => {
      const cause =
        error instanceof ApiError &&
        /is invalid: \[?(metadata\..*)|(namespaces "[^"]*" not found)/.exec(error.message);
      if (cause) throw refusal(cause[1] ?? cause[0]);
      ignoreRefusal(error);
    });
}

/** The resource as the server would store it. Throws a refusal if the CRD lacks its version or a field. */
export function asDeclared(resource: KubeObject, crd: Crd): KubeObject {
  if (!versionIn(crd, resource)) throw refusal(`${describe(crd)} does not serve ${resource.apiVersion}`);
  const unknown: string[] = [];
  const sample = completed(resource, schemaOf(crd, resource), '', unknown) as KubeObject;
  if (unknown.length > 0) throw refusal(`${unknown.join(', ')}: field not declared in schema`);
  return sample;
}

/** Throws a refusal if the CRD would reject the resource. `namespace` is absent if the release creates it. */
export async function checkAgainstSchema(
  release: Release,
  resource: KubeObject,
  crd: Crd,
  namespace?: string,
): Promise<void> {
  const sample = asDeclared(resource, crd);
  const version = versionIn(crd, resource)!;
  const schema = schemaOf(crd, resource);
  if (version.subresources?.status) delete sample.status;

  await checkMetadata(release, resource, namespace);
  const openAPIV3Schema = { ...withoutTransitionRules(schema), default: sample };
  const versions = [{ name: version.name, served: true, storage: true, schema: { openAPIV3Schema } }];
  await release
    .checkCreation({ ...crd, spec: { ...crd.spec, conversion: undefined, versions } })
    .catch((error: unknown) => {
      const start = isInvalid(error) ? error.message.search(faultInDefault) : -1;
      if (isInvalid(error) && start >= 0)
        throw refusal(error.message.slice(start).replace(faultInDefault, ''));
      ignoreRefusal(error);
    });
}

/** Whether the error comes from a transition rule (`oldSelf`) that both the live and the next CRD have. */
export function breaksLastingRule(
  error: ApiError,
  resource: KubeObject,
  live: Crd | undefined,
  next: Crd,
): boolean {
  const [before, after]: [Rule[], Rule[]] = [[], []];
  withoutTransitionRules(schemaOf(live, resource), before);
  withoutTransitionRules(schemaOf(next, resource), after);
  return before.some(
    ({ rule, message = rule }) => error.message.includes(message) && after.some((each) => each.rule === rule),
  );
}
