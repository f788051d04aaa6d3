import { DEFAULT_SCHEMA, dump, type DumpOptions, Type } from 'js-yaml';

const longInteger = new Type('!long-integer', {
  kind: 'scalar',
  resolve: () => false,
  predicate: (value) => typeof value === 'bigint',
  represent: (value: unknown) => String(value),
});
const schema = DEFAULT_SCHEMA.extend({ implicit: [longInteger] });

/** js-yaml's `dump` for Kubernetes objects, whose long integers are BigInts. */
export const toYaml = (value: unknown, options?: DumpOptions): string => dump(value, { ...options, schema });
