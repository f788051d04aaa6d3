// Paths to the fields of an object, such as `spec.containers[name=main].image` or `data["tls.crt"]`.
import { isRecord } from '../../json.js';

/** A member's name, a position in a list, or the item of a list that has these members. */
export type Step = string | number | Record<string, string>;
export type Path = readonly Step[];

const stepPattern = /(?:^|\.)([\w$/-]+)|\["([^"]+)"\]|\[(\d+)\]|\[(\w+)=([^\]]+)\]/gy;

/** Returns undefined if the text is not a valid path. */
export function parsePath(text: string): Path | undefined {
  const matches = [...text.matchAll(stepPattern)];
  if (!/^\w/.test(text) || matches.map(([whole]) => whole).join('') !== text) return undefined;
  return matches.map(
    ([, name, quoted, index, key = '', value = '']) =>
      name ?? quoted ?? (index === undefined ? { [key]: value } : Number(index)),
  );
}

export const hasMembers = (item: unknown, members: object): boolean =>
  isRecord(item) && Object.entries(members).every(([name, value]) => String(item[name]) === String(value));

/** Returns -1 if no item matches. */
const positionOf = (list: unknown[], step: Exclude<Step, string>): number =>
  typeof step === 'number' ? step : list.findIndex((item) => hasMembers(item, step));

export function childOf(parent: unknown, step: Step): unknown {
  if (typeof step !== 'string') return Array.isArray(parent) ? parent[positionOf(parent, step)] : undefined;
  return isRecord(parent) && Object.hasOwn(parent, step) ? parent[step] : undefined;
}

export const valueAt = (root: unknown, path: Path): unknown => path.reduce(childOf, root);

/** Returns a copy with one field set, or removed if `value` is undefined. A missing parent is not created. */
export function withValue<T>(root: T, [step, ...deeper]: Path, value: unknown): T {
  if (step === undefined) return value as T;
  const child = withValue(childOf(root, step), deeper, value);
  if (typeof step === 'string') {
    if (!isRecord(root)) return root;
    const { [step]: _old, ...others } = root;
    return (child === undefined ? others : { ...root, [step]: child }) as T;
  }
  const position = Array.isArray(root) ? positionOf(root, step) : -1;
  if (!Array.isArray(root) || position < 0) return root;
  return root.toSpliced(position, 1, ...(child === undefined ? [] : [child])) as T;
}

/** Returns a copy of `root` in which these fields have their values from `source`. */
export const withValuesOf = <T>(root: T, source: unknown, paths: readonly Path[]): T =>
  paths.reduce((result, path) => withValue(result, path, valueAt(source, path)), root);
