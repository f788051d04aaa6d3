import { createInterface } from 'node:readline/promises';
import { PawlError } from '../lib/errors.js';

/** Throws unless the user answers yes. */
export async function confirm(question: string): Promise<void> {
  if (!process.stdin.isTTY)
    throw new PawlError(
      'Rejected',
      'nothing was done: there is no terminal to ask on. Add --yes to go ahead',
    );
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string>((resolve) => {
    terminal.once('close', () => resolve(''));
    terminal.question(`${question} [y/N] `).then(resolve, () => resolve(''));
  });
  terminal.close();
  if (!/^y(es)?$/i.test(answer.trim())) throw new PawlError('Rejected', 'nothing was done');
}
