import { Command } from 'commander';
import { expect, test } from 'vitest';
import { commands } from '../../../src/cli/commands.js';
import { answerLines, suggest } from '../../../src/cli/completion/suggest.js';
import { wordsOf } from '../../../src/cli/completion/words.js';

const answer = async (line, tail = undefined) =>
  answerLines(await suggest(commands, line), tail).map((each) => each.split('\t')[0]);

test.each([
  ['pawl sta', ['starter', 'status']],
  ['pawl help modul', expect.arrayContaining(['modules'])],
  ['pawl --v', ['--version']],
  ['pawl nonsense ', []],
  ['pawl rollout pa', ['pause']],
  ['pawl rollout rollback keda --dr', ['--dry-run']],
  ['pawl status -o ', ['table', 'json']],
  ['pawl status --output=j', ['--output=json']],
  ['pawl status --state Held,Re', ['Held,Retrying']],
  ['pawl status --error Unrea', expect.arrayContaining(['Unreachable'])],
  ['pawl modules --state Un', ['Unmanaged']],
  ['pawl plan --all --kind ', ['kyma']],
  ['pawl plan --all --err', []],
  ['pawl retry --reason "-o a b" --y', ['--yes']],
  ['pawl retry --reason ', []],
  ['pawl status --kubeconfig ', [':files']],
  ['pawl plan -f ', [':files']],
  ['pawl run --shar', ['--shard']],
  ['pawl doctor --check-t', ['--check-timeout']],
  ['pawl sandbox --shar', []],
  ['pawl sandbox -- --shar', ['--shard']],
  ['pawl completion ', ['bash', 'zsh', 'fish']],
  ['pawl status --state $(id),', []],
  ['pawl status --kubeconfig /nonexistent ', []],
])('"%s" offers %j', async (line, want) => expect(await answer(line)).toEqual(want));

test('bash gets only the part that it replaces', async () =>
  expect(await answer('pawl status --output=j', 'j')).toEqual(['json']));

test.each(commands)('every option in the help of $name is offered', async ({ name, load }) => {
  const command = new Command(name);
  (await load()).define(command, commands);
  for (const each of [command, ...command.commands.filter((sub) => sub.name() !== 'answer')]) {
    let help = '';
    each.configureOutput({ writeOut: (text) => (help += text) }).outputHelp();
    const documented = [...help.matchAll(/^ {2}(?:-\w, )?(--[\w-]+)/gm)].map(([, flag]) => flag);
    const offered = await answer(`pawl ${name} ${each === command ? '' : each.name()} --`);
    expect(documented).not.toEqual([]);
    expect(offered).toEqual(expect.arrayContaining(documented));
  }
});

test.each([
  ['a  b', ['a', 'b']],
  ['a b ', ['a', 'b', '']],
  [`a 'b c'd "e f`, ['a', 'b cd', 'e f']],
  ['a b\\ ', ['a', 'b ']],
  ['a \\\n b', ['a', 'b']],
  ['a "" ', ['a', '', '']],
])('%j has the words %j', (line, want) => expect(wordsOf(line)).toEqual(want));
