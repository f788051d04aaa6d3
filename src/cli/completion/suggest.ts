// Completes a command line from the commands' own options and arguments.
import { type Argument, Command, Option } from 'commander';
import { version } from '../../lib/about.js';
import { addCommands, type CommandEntry } from '../command-entry.js';
import { printable } from '../terminal.js';
import { hintFor } from './hints.js';
import type { Wanted } from './names.js';
import { filesAnswer } from './scripts.js';
import { wordsOf } from './words.js';

interface Candidate {
  value: string;
  help?: string;
}

export interface Suggestions {
  typed: string;
  found: Candidate[] | 'files';
}

/** Where the words before the cursor lead. */
interface Position {
  command: Command;
  options: Option[];
  operands: number;
  /** The option whose value comes next. */
  pending?: Option;
  /** Whether the words are flags of `pawl run`. */
  isGo: boolean;
  kubeconfig?: string;
}

/** Shells treat none of these characters specially. Bash would insert any other unquoted. */
const isPlain = (value: string): boolean => /^[\w./@=,+-]+$/.test(value);

const isPath = (placeholder: string): boolean => /file|folder|dir|path|manifest/.test(placeholder);

const byArgumentName: Record<string, Wanted> = { module: 'modules', rollout: ['rollout'] };

/** Their table does not say which flags take a path, so any that takes text may. */
async function goOptions(own: string[] = []): Promise<Option[]> {
  const { flagsByName } = await import('../../process/flags/tables.js');
  const placeholders: Record<string, string> = { bool: '', string: ' <text-or-path>' };
  return [
    ...own.map((flag) => new Option(`${flag} <value>`)),
    ...[...flagsByName].map(
      ([name, { type, help }]) => new Option(`--${name}${placeholders[type] ?? ' <value>'}`, help),
    ),
  ];
}

async function enter(command: Command): Promise<Position> {
  const { goFlags } = hintFor(command);
  const options = goFlags ? await goOptions(goFlags) : command.createHelp().visibleOptions(command);
  return { command, options, operands: 0, isGo: !!goFlags };
}

/** Reads `--name`, `-n` or `--name=value`. */
function readOption({ options }: Position, word: string): { option?: Option; value?: string } {
  const [, flag, value] = /^(-[^=]*)(?:=(.*))?$/s.exec(word) ?? [];
  return {
    option: flag ? options.find(({ long, short }) => flag === long || flag === short) : undefined,
    value,
  };
}

async function advance(at: Position, word: string): Promise<Position> {
  const given = (option: Option | undefined, value: string | undefined): Position => ({
    ...at,
    pending: option?.required && value === undefined ? option : undefined,
    kubeconfig: option?.long === '--kubeconfig' ? value : at.kubeconfig,
  });
  if (at.pending) return given(at.pending, word);
  if (word === '--' && at.command.usage().includes('flags of pawl run'))
    return { ...at, options: await goOptions(), isGo: true };
  if (word.startsWith('-')) {
    const { option, value } = readOption(at, word);
    return given(option, value);
  }
  if (word === 'help' && at.command.commands.length > 0) return at;
  const subcommand = at.operands === 0 && at.command.commands.find((each) => each.name() === word);
  return subcommand ? enter(subcommand) : { ...at, operands: at.operands + 1 };
}

async function valuesOf(
  target: Option | Argument,
  placeholder: string,
  typed: string,
  { kubeconfig }: Position,
): Promise<string[] | 'files'> {
  const { list, objects } = hintFor(target);
  const wanted = objects ?? byArgumentName[target.name()];
  if (list) return list.map((item) => typed.slice(0, typed.lastIndexOf(',') + 1) + item);
  if (target.argChoices) return target.argChoices;
  if (wanted) return (await import('./names.js')).namesFor(wanted, typed, kubeconfig);
  return isPath(placeholder) ? 'files' : [];
}

async function candidatesAt(at: Position, typed: string): Promise<Suggestions['found']> {
  const { command, options, operands, pending, isGo } = at;
  const values = async (target: Option | Argument, text = typed): Promise<Suggestions['found']> => {
    const placeholder = target instanceof Option ? target.flags.replace(/^[^<[]*/, '') : target.name();
    const found = await valuesOf(target, placeholder, text, at);
    const before = typed.slice(0, typed.length - text.length);
    return found === 'files' ? found : [...new Set(found)].map((value) => ({ value: before + value }));
  };
  if (pending) return values(pending);
  const { option, value } = readOption(at, typed);
  if (option && value !== undefined) return values(option, value);

  if (!typed.startsWith('-') && !isGo) {
    const subcommands = command.createHelp().visibleCommands(command);
    if (subcommands.length > 0)
      return operands > 0
        ? []
        : subcommands.map((each) => ({ value: each.name(), help: each.description() }));
    const last = command.registeredArguments.at(-1);
    const argument = command.registeredArguments[operands] ?? (last?.variadic ? last : undefined);
    if (argument) return values(argument);
  }
  return options.map(({ long, short = '', description }) => ({ value: long ?? short, help: description }));
}

export async function suggest(all: CommandEntry[], line: string): Promise<Suggestions> {
  const words = wordsOf(line).slice(1);
  const typed = words.pop() ?? '';
  const program = new Command('pawl').version(version);
  await addCommands(program, all, words[0] === 'help' ? words[1] : words[0]);
  let at = await enter(program);
  for (const word of words) at = await advance(at, word);
  const found = await candidatesAt(at, typed);
  return {
    typed,
    found: found === 'files' ? found : found.filter(({ value }) => value.startsWith(typed) && isPlain(value)),
  };
}

/** A line for each candidate, with its help after a tab. Bash replaces only the `tail`, such as what follows `=`. */
export function answerLines({ typed, found }: Suggestions, tail = typed): string[] {
  if (found === 'files') return [filesAnswer];
  const kept = typed.endsWith(tail) ? typed.length - tail.length : 0;
  return found.map(({ value, help }) => value.slice(kept) + (help ? `\t${printable(help)}` : ''));
}
