import yaml from 'js-yaml';
import { PawlError } from '../errors.js';
import { isRecord } from '../json.js';
import { jsonObjectAt } from './json-row.js';
import type { KubeObject } from './types.js';
import { isMergeKey, kubectlSchema, markEmptyItems, unannotated } from './yaml-schema.js';
import { lineBreaksIn, lookAlikeKeyIn, type Slip, slipBehind, slipListener } from './yaml-slips.js';

/** Each limit applies to a whole text, however many documents it has. */
export const yamlLimits = {
  /** Values that aliases may add by repeating a mapping or a list. */
  aliasValues: 100_000,
  /** Characters that aliases may add. */
  aliasCharacters: 8 * 1024 * 1024,
  nesting: 200,
  objects: 5_000,
  // A value costs far more memory than its text, so a limit on bytes alone does not protect the process.
  values: 5_000_000,
  documents: 100_000,
} as const;

/** A document is parsed whole before anything in it can be counted. */
const maxDocumentCharacters = 8 * 1024 * 1024;
const separator = /(?<=^|\n)\uFEFF?---[ \t]*(?:#[^\n]*)?\r?(?:\n|$)/;

export interface ParseOptions {
  /** Starts every error message. It is usually a file name. */
  source?: string;
}

interface Document {
  value: unknown;
  line: number;
  /** The source text of the document, and the line on which that text begins. */
  text: string;
  firstLine: number;
}

/** UTF-8, or UTF-16 with a byte order mark, which is how Windows PowerShell saves a command's output. */
export function decodeText(bytes: Uint8Array): string {
  const utf16 = { fffe: 'utf-16le', feff: 'utf-16be' }[Buffer.from(bytes.subarray(0, 2)).toString('hex')];
  return new TextDecoder(utf16).decode(bytes);
}

/** The documents that are not empty, read as kubectl reads them. */
export const parseYaml = (text: string, { source }: ParseOptions = {}): unknown[] =>
  Array.from(new Reader(text, source).documents(), ({ value }) => value);

type ManifestOptions = ParseOptions & { maxObjects?: number };

/** The objects of a manifest, with lists flattened. */
export const parseManifests = (text: string, options?: ManifestOptions): KubeObject[] => [
  ...eachManifest(text, options),
];

/** Like `parseManifests`, but parses each document only when it is needed. */
export function* eachManifest(
  text: string,
  { source, maxObjects = yamlLimits.objects }: ManifestOptions = {},
): Generator<KubeObject> {
  const reader = new Reader(text, source);
  let count = 0;
  for (const { value, line, text: own, firstLine } of reader.documents()) {
    for (const object of flatten(value)) {
      const fault = faultOf(object);
      if (fault) {
        const slip = lookAlikeKeyIn(own);
        throw reader.invalid(
          line,
          slip ? `${fault}; line ${firstLine + slip.line} has ${slip.cause}` : fault,
        );
      }
      if (count++ === maxObjects) throw reader.overLimit(line, `more than ${maxObjects} objects`);
      yield object as KubeObject;
    }
  }
}

function flatten(value: unknown): unknown[] {
  if (!isRecord(value) || typeof value.kind !== 'string' || !value.kind.endsWith('List')) return [value];
  const items = value.items === null || value.kind === 'List' ? (value.items ?? []) : value.items;
  if (!Array.isArray(items)) return [value];
  const implied = { apiVersion: value.apiVersion, kind: value.kind.slice(0, -'List'.length) };
  return items.flatMap((item: unknown) =>
    flatten(isRecord(item) && !item.kind && !item.apiVersion ? { ...item, ...implied } : item),
  );
}

function faultOf(object: unknown): string | undefined {
  if (!isRecord(object)) return 'expected a Kubernetes object, which is a mapping';
  const metadata = isRecord(object.metadata) ? object.metadata : {};
  const required = { apiVersion: object.apiVersion, kind: object.kind, 'metadata.name': metadata.name };
  for (const [field, value] of Object.entries(required)) {
    if ((value ?? '') === '') return `an object has no ${field}`;
  }
  for (const [field, value] of Object.entries({ ...required, 'metadata.namespace': metadata.namespace })) {
    if (typeof (value ?? '') !== 'string') return `an object's ${field} is not text: put it in quotes`;
  }
  return undefined;
}

class Reader {
  private readonly seen = new WeakSet<object>();
  private valuesLeft: number = yamlLimits.aliasValues;
  private charactersLeft: number;
  private values = 0;
  private documentCount = 0;

  constructor(
    private readonly text: string,
    private readonly source: string | undefined,
  ) {
    this.charactersLeft = text.length + yamlLimits.aliasCharacters;
  }

  /** kubectl cuts at separators before it parses, so each part may have its own byte order mark. */
  *documents(): Generator<Document> {
    const parts = this.text.split(separator, yamlLimits.documents + 1);
    this.countDocuments(parts.length, 1);
    let firstLine = 1;
    for (const part of parts) {
      yield* this.documentsIn(part, firstLine);
      firstLine += lineBreaksIn(part) + 1;
    }
  }

  /** JSON objects may follow each other without a separator. What is left after them is YAML. */
  private *documentsIn(part: string, partLine: number): Generator<Document> {
    let [read, firstLine] = [0, partLine];
    for (let json; (json = jsonObjectAt(part, read, maxDocumentCharacters)); read = json.end) {
      const line = firstLine + lineBreaksIn(part.slice(read, json.start));
      if (read > 0) this.countDocuments(1, line);
      const text = part.slice(read, json.end);
      yield { value: this.expand(json.value, line, 0, false), line, text, firstLine };
      firstLine += lineBreaksIn(text);
    }
    const text = part.slice(read);
    if (text.length > maxDocumentCharacters)
      throw this.overLimit(firstLine, `a document has more than ${maxDocumentCharacters} characters`);
    const line = firstLine + lineBreaksIn(text.slice(0, Math.max(0, text.search(/^[ \t\uFEFF]*[^\s#]/m))));
    for (const value of this.load(text, firstLine)) {
      if (value === null || value === undefined) continue;
      yield { value: this.expand(value, line, 0, false), line, text, firstLine };
    }
  }

  private countDocuments(more: number, line: number): void {
    this.documentCount += more;
    if (this.documentCount > yamlLimits.documents)
      throw this.overLimit(line, `more than ${yamlLimits.documents} documents`);
  }

  invalid(line: number, cause: string): PawlError {
    return new PawlError('InvalidYaml', `${this.source ?? 'YAML'}: line ${line}: ${cause}`);
  }

  overLimit(line: number, cause: string): PawlError {
    return new PawlError('LimitExceeded', `${this.source ?? 'YAML'}: line ${line}: ${cause}`);
  }

  private tooDeep(line: number): PawlError {
    return this.overLimit(line, `nested more than ${yamlLimits.nesting} levels deep`);
  }

  private tooManyAliases(line: number): PawlError {
    const { aliasValues, aliasCharacters } = yamlLimits;
    return this.overLimit(
      line,
      `aliases add more than ${aliasValues} values or ${aliasCharacters} characters`,
    );
  }

  private load(part: string, firstLine: number): unknown[] {
    const refuse = ({ line, cause }: Slip): never => {
      throw this.invalid(firstLine + line, cause);
    };
    // With `json`, the last of two equal keys wins. The parser counts depth slightly differently, so its
    // limit is higher and `expand` enforces the real one.
    const options = {
      schema: kubectlSchema,
      json: true,
      listener: slipListener(part, refuse),
      maxDepth: yamlLimits.nesting + 10,
      maxTotalMergeKeys: yamlLimits.aliasValues,
    };
    try {
      return yaml.loadAll(markEmptyItems(part), null, options);
    } catch (error) {
      if (!(error instanceof yaml.YAMLException)) throw error;
      const line = firstLine + (error.mark?.line ?? 0);
      if (error.reason.includes('maxDepth')) throw this.tooDeep(line);
      if (/max\w*Merge/.test(error.reason)) throw this.tooManyAliases(line);
      const slip = slipBehind(part, line - firstLine, error.reason);
      if (slip) refuse(slip);
      // The reason is cut short because it may quote an unquoted password that starts with * or !.
      throw this.invalid(line, error.reason.replace(/ ?("|!<|: ).*/s, ''));
    }
  }

  /** Deep-copies a value so that aliases share nothing, and counts what they add against the limits. */
  private expand(parsed: unknown, line: number, depth: number, aliased: boolean): unknown {
    const value = typeof parsed === 'string' ? unannotated(parsed) : parsed;
    if (depth > yamlLimits.nesting) throw this.tooDeep(line);
    if (typeof value === 'string') this.charactersLeft -= value.length;
    if (aliased) this.valuesLeft -= 1;
    if (++this.values > yamlLimits.values)
      throw this.overLimit(line, `more than ${yamlLimits.values} values`);
    if (this.valuesLeft < 0 || this.charactersLeft < 0) throw this.tooManyAliases(line);
    if (typeof value === 'number' && !Number.isFinite(value))
      throw this.invalid(line, 'JSON has no .inf or .nan: put it in quotes');
    if (value === null || typeof value !== 'object') return value;

    const repeated = aliased || this.seen.has(value);
    this.seen.add(value);
    const copy = (child: unknown): unknown => this.expand(child, line, depth + 1, repeated);
    if (Array.isArray(value)) return value.map(copy);
    return Object.fromEntries(
      Object.entries(value).flatMap(([key, child]) => {
        if (isMergeKey(key)) return this.merged(copy(child), value, line);
        this.charactersLeft -= key.length;
        return [[key, copy(child)]];
      }),
    );
  }

  /** Resolves `<<`, where the first source wins. Own numeric keys stay, as JavaScript reorders those. */
  private merged(sources: unknown, into: object, line: number): [string, unknown][] {
    const mappings: unknown[] = [sources].flat().reverse();
    if (!mappings.every(isRecord)) throw this.invalid(line, '<< takes a mapping or a list of mappings');
    return mappings
      .flatMap((each) => Object.entries(each))
      .filter(([key]) => !(/^\d+$/.test(key) && key in into));
  }
}
