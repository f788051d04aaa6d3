import { ApiError } from './errors.js';
import { clip } from '../text.js';
import type { ListOptions, ServedKind } from './types.js';

const labelName = '[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?';
const labelKey = new RegExp(`^([a-z0-9][-a-z0-9.]{0,252}/)?${labelName}$`);
const labelValue = new RegExp(`^(${labelName})?$`);

export const isLabelKey = (text: string): boolean => labelKey.test(text);
export const isLabelValue = (text: string): boolean => labelValue.test(text);

/** Whether the client refused to send a request because no object can have that name. */
export const isInvalidName = (error: unknown): boolean =>
  error instanceof ApiError && error.reason === 'InvalidName';

/**
 * Escaping is not enough: the server decodes a path before it splits it, and an empty name would address
 * the whole collection.
 */
function segment(text: string): string {
  if (text && !/^\.\.?$|[/%]|\p{Surrogate}/u.test(text)) return encodeURIComponent(text);
  throw new ApiError(400, 'InvalidName', `${JSON.stringify(clip(text ?? '', 100))} is not a valid name`);
}

export function groupVersionPath(apiVersion: string): string {
  const slash = apiVersion.indexOf('/');
  if (slash < 0) return `/api/${segment(apiVersion)}`;
  return `/apis/${segment(apiVersion.slice(0, slash))}/${segment(apiVersion.slice(slash + 1))}`;
}

export function collectionPath(kind: ServedKind, namespace: string | undefined): string {
  const scope = kind.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  return `${groupVersionPath(kind.apiVersion)}${scope}/${segment(kind.plural)}`;
}

export function objectPath(
  kind: ServedKind,
  { name, namespace }: { name: string; namespace?: string },
  subresource?: string,
): string {
  const path = `${collectionPath(kind, namespace || 'default')}/${segment(name)}`;
  return subresource ? `${path}/${segment(subresource)}` : path;
}

export type Query = Record<string, string | number | boolean | undefined>;

export function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== '');
  const text = new URLSearchParams(
    given.map(([key, value]): [string, string] => [key, String(value)]),
  ).toString();
  return text ? `${path}?${text}` : path;
}

export function selectorsOf({
  labels = {},
  hasLabels = [],
  lacksLabels = [],
  fields,
  name,
}: ListOptions): Query {
  const checked = (text: string, pattern: RegExp): string => {
    if (typeof text === 'string' && pattern.test(text)) return text;
    throw new ApiError(
      400,
      'BadRequest',
      `${JSON.stringify(clip(String(text), 100))} is not valid in a label`,
    );
  };
  const terms = [
    ...Object.entries(labels).map(([key, value]) =>
      Array.isArray(value)
        ? `${checked(key, labelKey)} in (${value.map((each) => checked(each, labelValue)).join(',')})`
        : `${checked(key, labelKey)}=${checked(value, labelValue)}`,
    ),
    ...hasLabels.map((key) => checked(key, labelKey)),
    ...lacksLabels.map((key) => `!${checked(key, labelKey)}`),
  ];
  return {
    labelSelector: terms.join(','),
    fieldSelector:
      Object.entries({ ...fields, 'metadata.name': name })
        .flatMap(([field, value]) =>
          value === undefined ? [] : `${field}=${value.replace(/[\\,=]/g, '\\$&')}`,
        )
        .join(',') || undefined,
  };
}

export const acceptFor = (metadataOnly: boolean | undefined, shape: '' | 'List' = ''): string | undefined =>
  metadataOnly
    ? `application/json;as=PartialObjectMetadata${shape};g=meta.k8s.io;v=v1,application/json`
    : undefined;
