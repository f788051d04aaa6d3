// A CRD drops unknown fields in silence unless the client asks for strict validation, and its own CEL rules
// never see them. An admission policy does see those that a CRD keeps. So each closed object of a schema is
// made to keep them, and a policy derived from the same schema refuses them.
import { isRecord } from '../json.js';
import type { KubeObject } from './types.js';

const keepsUnknown = 'x-kubernetes-preserve-unknown-fields';

/** On a CRD that is to refuse unknown fields. Its value ends the refusal's message. */
const refusalKey = 'pawl.dev/refuse-unknown-fields';

export interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  enum?: unknown[];
  maxItems?: number;
  [keepsUnknown]?: boolean;
  'x-kubernetes-list-map-keys'?: string[];
}

export interface SchemaCrd extends KubeObject {
  spec: {
    group: string;
    names: { plural: string };
    versions: [{ name: string; schema: { openAPIV3Schema: Schema } }];
  };
}

const isClosed = (schema: Schema): boolean => !!schema.properties && !schema[keepsUnknown];

const hasClosedPart = (schema: Schema): boolean =>
  isClosed(schema) ||
  [...Object.values(schema.properties ?? {}), schema.items ?? []].flat().some(hasClosedPart);

/** The schema of a whole object, with the fields that every kind has. A status is not its author's to write. */
export function schemaOf(crd: SchemaCrd): Schema {
  const root = crd.spec.versions[0].schema.openAPIV3Schema;
  const properties = { ...root.properties, apiVersion: {}, kind: {}, metadata: {}, status: {} };
  return { ...root, properties };
}

function opened(schema: Schema): Schema {
  const { properties, items } = schema;
  return {
    ...schema,
    ...(items && { items: opened(items) }),
    ...(properties && {
      [keepsUnknown]: true,
      properties: Object.fromEntries(Object.entries(properties).map(([name, each]) => [name, opened(each)])),
    }),
  };
}

/**
 * CEL for the text `, <path>` of each unknown field in `value` that `old`, an optional, does not hold alike.
 * A stored value may be of any type, because an earlier schema did not check it.
 */
function newUnknowns(schema: Schema, value: string, old: string, path: string, depth = 0): string {
  const [next, oldOnes] = [`v${depth}`, `o${depth}`];
  if (schema.items) {
    const [key] = schema['x-kubernetes-list-map-keys'] ?? [];
    const same = key ? `${oldOnes}[?'${key}'] == ${next}[?'${key}']` : `${oldOnes} == ${next}`;
    const before = `${old}.orValue([]).filter(${oldOnes}, ${same})[?0]`;
    const each = newUnknowns(schema.items, next, before, `${path}[]`, depth + 1);
    return `(type(${value}) == list ? ${value}.map(${next}, ${each}).join() : '')`;
  }
  const prefix = path && `${path}.`;
  const properties = Object.entries(schema.properties ?? {});
  const known = JSON.stringify(properties.map(([name]) => name));
  const isNew = `!(k in ${known}) && ${old}[?k] != ${value}[?k]`;
  const parts = [
    ...(isClosed(schema) ? [`${value}.map(k, ${isNew}, ', ${prefix}' + string(k)).join()`] : []),
    ...properties
      .filter(([, child]) => hasClosedPart(child))
      .map(([name, child]) => {
        const inside = newUnknowns(child, next, `${old}[?'${name}']`, prefix + name, depth + 1);
        return `${value}[?'${name}'].optMap(${next}, ${inside}).orValue('')`;
      }),
  ];
  return `(type(${value}) == map ? ${parts.join(' + ')} : '')`;
}

function refusalOf(crd: SchemaCrd, hint: string): KubeObject[] {
  const { group, names, versions } = crd.spec;
  const name = `${names.plural}-fields.pawl.dev`;
  const id = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name } };
  const rule = { apiGroups: [group], apiVersions: [versions[0].name], resources: [names.plural] };
  const policy = {
    matchConstraints: { resourceRules: [{ ...rule, operations: ['CREATE', 'UPDATE'] }] },
    variables: [
      { name: 'new', expression: 'dyn(object)' },
      { name: 'old', expression: 'dyn(oldObject == null ? dyn({}) : oldObject)' },
      {
        name: 'unknown',
        expression: newUnknowns(schemaOf(crd), 'variables.new', 'optional.of(variables.old)', ''),
      },
    ],
    validations: [
      {
        expression: "variables.unknown == ''",
        message: `a field is misspelt or not implemented; ${hint}`,
        messageExpression: `'misspelt or not implemented: ' + variables.unknown.substring(2) + ${JSON.stringify(`; ${hint}`)}`,
      },
    ],
  };
  return [
    { ...id, kind: 'ValidatingAdmissionPolicy', spec: policy },
    {
      ...id,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: name, validationActions: ['Deny'] },
    },
  ];
}

/** A CRD that asks for it, as it must be served, with the policy that refuses unknown fields. */
export function withFieldPolicy(object: KubeObject): KubeObject[] {
  const hint = object.metadata.annotations?.[refusalKey];
  if (hint === undefined) return [object];
  const crd = object as SchemaCrd;
  const versions = crd.spec.versions.map((version) => ({
    ...version,
    schema: { openAPIV3Schema: opened(version.schema.openAPIV3Schema) },
  }));
  return [...refusalOf(crd, hint), { ...crd, spec: { ...crd.spec, versions } }];
}

/** The paths at which a stored value holds a field or a choice that the schema does not offer. */
export function refusedPaths(schema: Schema, value: unknown, path = ''): string[] {
  if (schema.enum) return schema.enum.includes(value) ? [] : [path];
  if (Array.isArray(value)) {
    if (value.length > (schema.maxItems ?? Infinity)) return [path];
    return [...new Set(value.flatMap((item) => refusedPaths(schema.items ?? {}, item, `${path}[]`)))];
  }
  const { properties } = schema;
  if (!properties || !isRecord(value)) return [];
  return Object.entries(value).flatMap(([name, child]) => {
    const childPath = path ? `${path}.${name}` : name;
    if (Object.hasOwn(properties, name)) return refusedPaths(properties[name]!, child, childPath);
    return isClosed(schema) ? [childPath] : [];
  });
}
