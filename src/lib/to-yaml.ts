import { DEFAULT_SCHEMA, dump, type DumpOptions, Type } from 'js-yaml';
import { needsQuotes } from './kube/yaml-schema.js';

const longInteger = new Type('!long-integer', {
  kind: 'scalar',
  resolve: () => false,
  predicate: (value) => typeof value === 'bigint',
  represent: (value: unknown) => String(value),
});
/** js-yaml quotes the text that one of its types would read. */
const notText = new Type('!not-text', { kind: 'scalar', resolve: needsQuotes });
const schema = DEFAULT_SCHEMA.extend({ implicit: [longInteger, notText] });

/** js-yaml's `dump` for Kubernetes objects, whose long integers are BigInts. */
export const toYaml = (value: unknown, options?: DumpOptions): string => dump(value, { ...options, schema });
