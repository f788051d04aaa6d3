// Fills in `{{module}}` and the like. Each value is escaped for the place where it stands, so it stays a value.

/** What a check is about. `clusters` are the names of the wave's Kymas that are Ready on the version. */
export interface Subject {
  module: string;
  channel: string;
  version: string;
  wave: string;
  clusters: string[];
}

const known = ['module', 'channel', 'version', 'wave', 'clusters'];
const placeholder = /\{\{\s*([^{}]*?)\s*\}\}/g;
/** A PromQL comment, or a string together with the operator that makes it a regular expression. */
const token = /#.*|([=!]~\s*)?("(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)/g;

const namesIn = (text: string): string[] => [...text.matchAll(placeholder)].map(([, name = '']) => name);

function unknownIn(text: string): string | undefined {
  const name = namesIn(text).find((each) => !known.includes(each));
  return name === undefined ? undefined : `{{${name}}} is none of ${known.join(', ')}`;
}

const fill = (text: string, subject: Subject, write: (value: string | string[]) => string): string =>
  text.replace(placeholder, (_, name: keyof Subject) => write(subject[name]));

export function queryFault(query: string): string | undefined {
  const strings = [...query.matchAll(token)].map(([, regex, text = '']) => ({ regex, text }));
  const raw = strings.filter(({ text }) => text.startsWith('`')).map(({ text }) => text);
  const [bare] = [query.replace(token, ' '), ...raw].flatMap(namesIn);
  if (bare !== undefined) return `{{${bare}}} must stand in quotes, as in label="{{${bare}}}"`;
  if (strings.some(({ regex, text }) => !regex && namesIn(text).includes('clusters')))
    return '{{clusters}} is a regular expression, so match it with =~';
  return strings.map(({ text }) => unknownIn(text)).find(Boolean);
}

const quoteRegex = (text: string): string => text.replace(/[\\.+*?()|[\]{}^$]/g, '\\$&');

export const fillQuery = (query: string, subject: Subject): string =>
  query.replace(token, (whole, regex: string | undefined, text: string | undefined) => {
    if (!text) return whole;
    return fill(whole, subject, (value) => {
      const meant = regex ? `(?:${[value].flat().map(quoteRegex).join('|')})` : String(value);
      // PromQL has JSON's escapes, but knows only that of the quote which opened the string.
      return JSON.stringify(meant).slice(1, -1).replaceAll('\\"', '\\x22').replaceAll("'", '\\x27');
    });
  });

export function urlFault(url: string): string | undefined {
  if (!/^https?:\/\/[^/?#@{}\\\s]+([/?].*)?$/.test(url) || !URL.canParse(url))
    return 'expected an http or https address, with no credentials, and no placeholder in its host';
  return unknownIn(url);
}

export const fillUrl = (url: string, subject: Subject): string =>
  fill(url, subject, (value) => [value].flat().map(encodeURIComponent).join(','));
