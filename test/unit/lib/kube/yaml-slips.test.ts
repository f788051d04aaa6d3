import { expect, test } from 'vitest';
import { parseManifests } from '../../../../src/lib/kube/yaml.js';
import { failureOf } from '../../../support/stand-in-server.js';

const head = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: one\n';
const secret = `${head}stringData:\n  password: hunter2\n`;
const edited = (from, to) => secret.replace(from, to);
const noBreak = 'a no-break space (U+00A0)';
const afterColon = `${noBreak} after a key's colon`;
const fence = 'a Markdown code fence';

const slips = [
  ['a fence around it', `\`\`\`yaml\n${secret}\`\`\`\n`, 1, fence],
  ['a closing fence', `${secret}\`\`\``, 7, fence],
  ['a fence after a block text', `${head}text: |\n  hunter2\n\`\`\`\n`, 7, fence],
  ['a fence of tildes', `~~~\n${secret}~~~\n`, 1, fence],
  ['a sentence and a fence', `Try this\n\n\`\`\`yaml\n${secret}`, 3, fence],
  ['a fence around JSON', '```json\n{"a": "hunter2"}\n```', 1, fence],
  ['a no-break space on the first line', edited(': v1', ':\xa0v1'), 1, afterColon],
  ['one on a later line', edited(': Secret', ':\xa0Secret'), 2, afterColon],
  ['one in the only entry, which would parse', edited(': hunter2', ':\xa0hunter2'), 6, afterColon],
  ['one in the last entry', `${secret}  other:\xa0hunter2\n`, 7, afterColon],
  ['one before a nested mapping', edited('metadata:', 'metadata:\xa0'), 3, afterColon],
  ['one in a list item', `${secret}list:\n- name:\xa0hunter2\n`, 8, afterColon],
  ['one before the colon', edited('password:', 'password\xa0:'), 6, `${noBreak} after a key`],
  ['one after a plain space', edited('metadata:', 'metadata: \xa0'), 3, `${noBreak} at the end`],
  ['one after a closing quote', edited('hunter2', '"hunter2"\xa0'), 6, `${noBreak} at the end`],
  ['one after a block indicator', `${head}text: |\xa0\n  hunter2\n`, 5, `${noBreak} at the end`],
  ['some as indentation', edited('  password', '\xa0\xa0password'), 6, `${noBreak} in the indentation`],
  ['one amid the indentation', `${secret} \xa0other: hunter2\n`, 7, `${noBreak} in the indentation`],
  ['one alone on a line', edited('stringData', '\xa0\nstringData'), 5, noBreak],
  ['one after a dash', `${secret}list:\n-\xa0hunter2\n`, 8, `${noBreak} after the dash`],
  ['one after a separator', `${secret}---\xa0\n${secret}`, 7, `${noBreak} after "---"`],
  ['one in JSON', '{\n  "apiVersion":\xa0"v1",\n  "kind": "hunter2"\n}', 2, afterColon],
  ['an ideographic space', edited(': hunter2', ':\u3000hunter2'), 6, 'an unusual space (U+3000)'],
  ['a zero-width space before a key', edited('kind', '\u200bkind'), 2, 'an invisible character (U+200B)'],
  ['a soft hyphen in a key', edited('password', 'pass\xadword'), 6, 'an invisible character (U+00AD)'],
  ['a full-width colon', edited(': hunter2', '\uff1ahunter2'), 6, 'a look-alike character (U+FF1A)'],
  ['an en dash as a dash', `${secret}list:\n  \u2013 hunter2\n`, 8, 'a look-alike character (U+2013)'],
  ['an em dash as a separator', `${secret}\u2014\n${secret}`, 7, 'a look-alike character (U+2014)'],
  ['curly quotes', edited('kind', '\u201ckind\u201d'), 2, 'a look-alike character (U+201C)'],
  ['a tab before the first entry', edited('  password', '\tpassword'), 6, 'a tab in the indentation'],
  ['a tab before a later entry', `${secret}\tother: hunter2\n`, 7, 'a tab in the indentation'],
  ['a colour code', edited('hunter2', '\x1b[0mhunter2'), 6, 'a control character (U+001B)'],
  ['a null byte', edited('hunter2', 'hunter2\0'), 6, 'a control character (U+0000)'],
];

test.each(slips)('%s is named, with its line', async (_, text, line, cause) => {
  for (const saved of [text, text.replaceAll('\n', '\r\n')]) {
    const error = await failureOf(() => parseManifests(`${secret}---\n${saved}`, { source: 'layer' }));
    expect(error.errorClass).toBe('InvalidYaml');
    expect(error.message).toContain(`layer: line ${line + 7}: ${cause}`);
    expect(error.message).not.toContain('hunter2');
  }
});

test('a Cyrillic letter explains a field that seems to be there', () => {
  expect(() => parseManifests(edited('name', 'n\u0430me'))).toThrow(
    'an object has no metadata.name; line 4 has a look-alike character (U+0430) in a key',
  );
});

test('another fault is not blamed on a no-break space in a value', () => {
  expect(() => parseManifests(`${head}a: b\xa0c\n  d: e\n`)).toThrow('line 6: bad indentation');
});

test.each([
  ['a: b\xa0c', 'b\xa0c'],
  ['a: \xa0b\xa0', '\xa0b\xa0'],
  ['a: note:\xa0b', 'note:\xa0b'],
  ['a: b\n  note:\xa0c', 'b note:\xa0c'],
  ['a: "b\n  note:\xa0c"', 'b note:\xa0c'],
  ['a:\n  "note:\xa0c"', 'note:\xa0c'],
  ['a: |\n  ```sh\n  b:\xa0c\n  \xa0d: e\n  \tf\n  ```', '```sh\nb:\xa0c\n\xa0d: e\n\tf\n```\n'],
  ['a:\n- |\n  b:\xa0c\n- Note:\xa0d\n- \u2013 e\n- \xa0f', ['b:\xa0c\n', 'Note:\xa0d', '\u2013 e', '\xa0f']],
  ['a: {"b\xa0": \u201cc\u201d}', { 'b\xa0': '\u201cc\u201d' }],
  ['a:\n  b\xa0c: d # e:\xa0f\n  # ```', { 'b\xa0c': 'd' }],
])('%j stays legal', (text, value) => {
  expect(parseManifests(`${head}${text}\n`)[0].a).toEqual(value);
});
