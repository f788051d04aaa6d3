// What a tenant writes is parsed, held to a closed schema and written anew. So a server in the seed never
// reads a field that names one of the seed's files or commands.
import type { z } from 'zod';
import { messageOf } from '../../../../../lib/errors.js';
import { parseYaml } from '../../../../../lib/kube/yaml.js';
import { firstIssue } from '../../../../../lib/schema.js';
import { clip } from '../../../../../lib/text.js';
import { configurationProblem } from '../../codes.js';

/** One key of a ConfigMap or Secret in the Shoot's namespace. */
export interface Source {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  key: string;
}

/** Undefined if the object or its key does not exist. */
export type ReadSource = (source: Source) => Promise<string | undefined>;

/** Flags of the API server, and the files in its volume `settings` that they name. */
export interface Settings {
  flags: Record<string, string | boolean>;
  files: Record<string, string>;
}

export function checked<T>(schema: z.ZodType<T>, value: unknown, where: string): T {
  const { data, error } = schema.safeParse(value);
  if (error) throw configurationProblem(`${where}: ${clip(firstIssue(error), 500)}`);
  return data;
}

export async function readDocument<T>(read: ReadSource, source: Source, schema: z.ZodType<T>): Promise<T> {
  const where = `key ${source.key} of ${source.kind} ${source.name}`;
  const text = await read(source);
  if (text === undefined) throw configurationProblem(`${where} does not exist: create it, and retry`);
  let documents: unknown[];
  try {
    documents = parseYaml(text, { source: where });
  } catch (error) {
    throw configurationProblem(messageOf(error));
  }
  if (documents.length !== 1) throw configurationProblem(`${where} must hold exactly one document`);
  return checked(schema, documents[0], where);
}
