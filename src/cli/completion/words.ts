const quoted = /\\(.?)|'([^']*)'?|"((?:[^"\\]|\\.?)*)"?/gs;
const word = new RegExp(`(?:[^\\s'"\\\\]|${quoted.source})+`, 'gs');

const unquoted = (text: string): string =>
  text.replace(
    quoted,
    (_, escaped?: string, single?: string, double?: string) => escaped ?? single ?? double ?? '',
  );

/** Splits a line as a shell would, but expands nothing. The last word is the one being typed, and may be empty. */
export function wordsOf(line: string): string[] {
  const found = [...line.replaceAll('\\\n', '  ').matchAll(word)];
  const last = found.at(-1);
  const isOpen = !!last && last.index + last[0].length === line.length;
  return [...found.map(([text]) => unquoted(text)), ...(isOpen ? [] : [''])];
}
