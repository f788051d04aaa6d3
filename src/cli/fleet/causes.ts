// Groups failures by cause, which is the error message without the names and IDs that differ by cluster.
import { digestOf } from '../../lib/digest.js';
import type { Row } from './types.js';

export interface Cause {
  /** Stable, so that `--cause` can name it. */
  cause: string;
  errorClass: string;
  count: number;
  /** The unedited message of the first of `objects`. */
  example?: string;
  steps: string[];
  /** When the earliest of them began to fail. */
  since?: string;
  objects: string[];
}

const blank = '*';
const httpStatus = /^(4[0-2]\d|50[0-4])$/;
/** Matches digits, or punctuation inside a word: addresses, paths, IDs, versions, times and most names. */
const particular = /\d|\w[-./:=@_]+\w/;
const nouns = /^(namespace|module|cluster|user|pod|container|node|channel|host|project|shoot|seed)$/i;
const kindNames = /^(Secret|Role|Service|Deployment|Job|Kyma|Manifest|Provider|[A-Z][a-z]+([A-Z][a-z]+)+)$/;
const addressPrefixes = /^(reach|ENOTFOUND|EAI_AGAIN)$/;

/** Whether a plain word after this one is a name. */
const namesNext = (word: string): boolean =>
  [nouns, kindNames, addressPrefixes].some((pattern) => pattern.test(word));

/** The message's words, with each run of names, addresses and IDs as one blank. */
export function patternOf(message: string, ownName = ''): string {
  const words = message
    // Drop the request's description, so that all failures to reach a cluster have one cause.
    .replace(/^.*(?=cannot reach )/s, '')
    .replace(/"[^"\s]*"|'[^'\s]*'/g, ` ${blank} `)
    .split(/[\s,;()[\]]+/)
    .map((word) => word.replace(/^["']+|["':.]+$/g, ''))
    .filter(Boolean);
  const isParticular = (word: string, before = ''): boolean =>
    word === ownName ||
    (particular.test(word) && !httpStatus.test(word)) ||
    (namesNext(before) && /^[a-z]/.test(word));
  return words
    .map((word, index) => (isParticular(word, words[index - 1]) ? blank : word))
    .join(' ')
    .replace(/\*(?: (?:and )?\*)+( more)?/g, blank);
}

export const causeIdOf = (errorClass: string, text: string | undefined, ownName: string): string =>
  digestOf([errorClass, patternOf(text ?? '', ownName)], 6);

/** Groups the failing rows by cause, the most common first. */
export function groupByCause(rows: Row[]): Cause[] {
  const causes = new Map<string, Cause>();
  for (const { cause, errorClass = '', error, step, since, object } of rows) {
    if (!cause) continue;
    const group = causes.get(cause) ?? {
      cause,
      errorClass,
      count: 0,
      example: error,
      steps: [],
      objects: [],
    };
    causes.set(cause, group);
    group.count = group.objects.push(object);
    if (step && !group.steps.includes(step)) group.steps.push(step);
    if (since && !(group.since && group.since < since)) group.since = since;
  }
  return [...causes.values()].sort((a, b) => b.count - a.count || (a.cause < b.cause ? -1 : 1));
}
