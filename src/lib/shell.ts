export const quote = (word: string): string =>
  /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** The words as a POSIX shell would read them back. */
export const commandLine = (...words: string[]): string => words.map(quote).join(' ');
