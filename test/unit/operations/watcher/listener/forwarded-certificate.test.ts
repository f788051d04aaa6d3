import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createAuthority } from '../../../../../src/lib/pki/index.js';
import { forwardedCertificate } from '../../../../../src/operations/watcher/listener/forwarded-certificate.js';

const [first, second] = await Promise.all(
  ['first', 'second'].map(
    async (commonName) => (await createAuthority({ commonName, lifetimeMs: 60_000 })).certificate,
  ),
);
const cert = (pem) => `Cert="${encodeURIComponent(pem)}"`;
const nameIn = (line) => forwardedCertificate(line)?.commonName;
const seeded = { seed: 8082, numRuns: 100 };

test.each([
  { why: "Envoy's form", line: `Hash=ab;${cert(first)};Subject="CN=x,O=y"`, want: 'first' },
  { why: 'no quotes', line: `Cert=${encodeURIComponent(first)}`, want: 'first' },
  { why: 'plus for space', line: cert(first).replaceAll('%20', '+'), want: 'first' },
  { why: 'the first of a chain', line: cert(first + second), want: 'first' },
  { why: 'the first of two hops', line: `${cert(first)},${cert(second)}`, want: 'first' },
  { why: 'a broken first hop is not skipped', line: `Cert="x",${cert(second)}` },
  { why: 'a broken escape', line: 'Cert="%E0%A4%A"' },
  { why: 'no certificate', line: 'Hash=ab;Subject="CN=first"' },
  { why: 'exactly 32 KiB', line: `${cert(first)};`.padEnd(32_768, 'x'), want: 'first' },
  { why: 'one byte more', line: `${cert(first)};`.padEnd(32_769, 'x') },
])('$why', ({ line, want }) => {
  expect(nameIn(line)).toBe(want);
});

test('nothing that follows the certificate changes who the sender is', () => {
  const tail = fc.array(fc.oneof(fc.string(), fc.constantFrom(cert(second), ';', ',', '"', 'Cert=')));
  const holds = fc.property(fc.constantFrom(';', ','), tail, (separator, parts) => {
    expect(nameIn(`Hash=ab;${cert(first)}${separator}${parts.join('')}`)).toBe('first');
  });
  fc.assert(holds, seeded);
});

test('any mix of escaped and plain characters reads the same', () => {
  const holds = fc.property(fc.array(fc.boolean(), { minLength: 1 }), (escapes) => {
    const escaped = (character) => `%${character.charCodeAt(0).toString(16).padStart(2, '0')}`;
    const spelled = [...first].map((character, index) =>
      escapes[index % escapes.length] ? escaped(character) : encodeURIComponent(character),
    );
    expect(nameIn(`Cert="${spelled.join('')}"`)).toBe('first');
  });
  fc.assert(holds, seeded);
});

test('a line that is cut short, or is any other text, names nobody', () => {
  const cut = fc.nat(cert(first).length - 12).map((length) => cert(first).slice(0, length));
  const text = fc.string({ unit: 'binary' }).map((rest) => `Cert=${rest}`);
  fc.assert(
    fc.property(fc.oneof(cut, text), (line) => forwardedCertificate(line) === undefined),
    seeded,
  );
});
