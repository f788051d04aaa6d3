import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import fc from 'fast-check';
import { format } from 'prettier';
import { describe, expect, test } from 'vitest';
import { activitySlots } from '../../../src/engine/concurrency.js';
import { defaultOf } from '../../../src/process/flags/help.js';
import {
  flagHelp,
  HelpRequested,
  parseFlags,
  UsageError,
  validateFlags,
} from '../../../src/process/flags/index.js';
import { flagsByName, tables } from '../../../src/process/flags/tables.js';
import { formatDuration, parseDuration, parseDurationWithDays } from '../../../src/lib/duration.js';

const seeded = { seed: 7, numRuns: 300 };
const parse = (line) => parseFlags(line.split(' ').filter(Boolean));
const docs = (name) => fileURLToPath(new URL(`../../../docs/reference/${name}`, import.meta.url));

describe('durations', () => {
  test.each([
    ['0', 0, '0s'],
    ['100ms', 100, '100ms'],
    ['1h30m', 5_400_000, '1h30m0s'],
    ['1.5h', 5_400_000, '1h30m0s'],
    ['90s', 90_000, '1m30s'],
    ['.5s', 500, '500ms'],
    ['1.1s', 1100, '1.1s'],
    ['1500µs', 1.5, '1.5ms'],
    ['1m2ns', 60_000.000002, '1m0.000000002s'],
    ['-2m', -120_000, '-2m0s'],
    ['+1440h', 5_184_000_000, '1440h0m0s'],
  ])('%s is %d ms and prints as %s', (text, ms, printed) => {
    expect(parseDuration(text)).toBe(ms);
    expect(formatDuration(ms)).toBe(printed);
  });

  test.each(['', '5', '1d', 's', '.s', '1h 30m', '1h-30m', '1H', '1e3s', '5mm', '9999999h'])(
    '"%s" is not one',
    (text) => expect(parseDuration(text)).toBeUndefined(),
  );

  test.each([
    ['2d', 172_800_000],
    ['1d12h', 129_600_000],
    ['0.1d', 8_640_000],
    ['90s', 90_000],
    ['1h2d', undefined],
    ['d', undefined],
    ['-1d', undefined],
    ['999999d', undefined],
  ])('with days, %s is %s ms', (text, ms) => expect(parseDurationWithDays(text)).toBe(ms));

  test('what is printed reads back the same', () => {
    fc.assert(
      fc.property(fc.integer({ min: -1e11, max: 1e11 }), (ms) => parseDuration(formatDuration(ms)) === ms),
      seeded,
    );
  });
});

describe("Go's syntax", () => {
  test.each([
    ['-sync-namespace=a', { 'sync-namespace': 'a' }],
    ['--sync-namespace a', { 'sync-namespace': 'a' }],
    ['--sync-namespace=a=b', { 'sync-namespace': 'a=b' }],
    ['--sync-namespace=', { 'sync-namespace': '' }],
    ['--sync-namespace --pprof', { 'sync-namespace': '--pprof', pprof: false }],
    ['-pprof -leader-elect=F --', { pprof: true, 'leader-elect': false }],
    ['--log-level 1 --log-level -3', { 'log-level': -3 }],
    ['--log-level=0x1f --k8s-client-burst=010', { 'log-level': 31, 'k8s-client-burst': 8 }],
    ['--k8s-client-burst=1_000 --k8s-client-qps=2.5e1', { 'k8s-client-burst': 1000, 'k8s-client-qps': 25 }],
    ['--additional-dns-names=a,b,', { 'additional-dns-names': ['a', 'b'] }],
    ['--drop-crd-stored-version-map=', { 'drop-crd-stored-version-map': [] }],
    ['', { 'is-kyma-managed': true, 'enable-kcp-watcher': true, 'failure-base-delay': 5000 }],
    ['--in-kcp-mode=false', { 'is-kyma-managed': false, 'enable-kcp-watcher': false }],
    ['--is-kyma-managed --in-kcp-mode=0', { 'is-kyma-managed': true, 'enable-kcp-watcher': false }],
  ])('reads "%s"', (line, values) => expect(parse(line)).toMatchObject(values));

  test.each([
    ['--nope', 'not defined: -nope'],
    ['--constructor', 'not defined'],
    ['---pprof', 'unexpected argument'],
    ['--leader-elect false', 'unexpected argument "false"'],
    ['--pprof=yes', 'expected true or false'],
    ['--log-level', 'needs an argument'],
    ['--log-level=1.5', 'expected a whole number'],
    ['--log-level=09', 'expected a whole number'],
    ['--k8s-client-qps=', 'expected a number'],
    ['--failure-max-delay=30', 'expected a duration'],
  ])('refuses "%s"', (line, message) => {
    expect(() => parse(line)).toThrow(UsageError);
    expect(() => parse(line)).toThrow(message);
  });

  test.each(['-h', '-help', '--pprof --help'])('"%s" asks for help', (line) => {
    expect(() => parse(line)).toThrow(HelpRequested);
  });

  test('any text survives as a value, in every spelling', () => {
    const spelled = fc.tuple(fc.constantFrom('-', '--'), fc.boolean(), fc.string({ unit: 'binary' }));
    const survives = ([dashes, joined, text]) => {
      const args = joined ? [`${dashes}task-queue=${text}`] : [`${dashes}task-queue`, text];
      return parseFlags(args)['task-queue'] === text;
    };
    fc.assert(fc.property(spelled, survives), { ...seeded, examples: [[['--', false, '--']]] });
  });

  test('any command line is either read or refused as usage', () => {
    const name = fc.constantFrom(...flagsByName.keys());
    const word = fc.oneof(
      fc.string(),
      name.map((each) => `--${each}`),
      fc.tuple(name, fc.string()).map(([each, value]) => `-${each}=${value}`),
    );
    const isHandled = (args) => {
      try {
        return !Object.values(parseFlags(args)).some((value) => value === undefined || Number.isNaN(value));
      } catch (error) {
        return error instanceof UsageError || error instanceof HelpRequested;
      }
    };
    fc.assert(fc.property(fc.array(word, { maxLength: 3 }), isHandled), seeded);
  });
});

describe('validation', () => {
  const validate = (line) => () => validateFlags(parse(`--skr-watcher-image-tag=1 ${line}`));

  test.each([
    '',
    '--skr-watcher-image-tag= --enable-kcp-watcher=false',
    '--skr-watcher-image-tag= --in-kcp-mode=false',
    '--manifest-requeue-jitter-percentage=1 --manifest-requeue-jitter-probability=0',
    '--cert-management=builtin --listener-address=[::1]:8082 --metrics-bind-address=0',
    '--restricted-default-modules=one-module,other --skr-watcher-path=.',
  ])('accepts "%s"', (line) => expect(validate(line)).not.toThrow());

  test.each([
    ['--skr-watcher-image-tag= --self-signed-cert-key-size=1', 'runtime watcher image tag is not provided'],
    ['--skr-watcher-image-registry=', 'image registry is not provided'],
    ['--skr-watcher-path=package.json', 'is not a directory'],
    [
      '--leader-elect=false --leader-election-renew-deadline=3m',
      'less than --leader-election-lease-duration',
    ],
    ['--leader-election-retry-period=2m', 'less than --leader-election-renew-deadline'],
    ['--self-signed-cert-key-size=8192', 'must be 4096'],
    ['--manifest-requeue-jitter-percentage=1.1', 'jitter-percentage must be between'],
    ['--manifest-requeue-jitter-probability=-0.1', 'jitter-probability must be between'],
    ['--cert-management=vault', 'must be one of'],
    ['--oci-registry-host=a --oci-registry-cred-secret=b', 'only one of'],
    ['--restricted-default-modules=fine,Not_Fine', '"Not_Fine" is not a module name'],
    ['--failure-base-delay=-1s', 'must not be negative'],
    ['--max-concurrent-activities=0', 'above 0'],
    ['--metrics-bind-address=8080', 'must be [host]:port'],
    ['--listener-address=:8082', 'must be host:port'],
    ['--listener-address=https://example.com:443', 'must be host:port'],
  ])('refuses "%s"', (line, message) => expect(validate(line)).toThrow(message));
});

test.each([
  { why: "Lifecycle Manager's default of 1 does not apply", line: '', slots: 200 },
  { why: 'a given 1 does', line: '--max-concurrent-kyma-reconciles=1', slots: 1 },
  {
    why: "the limits of a Kyma's work add up",
    line: '-max-concurrent-kyma-reconciles 5 -max-concurrent-manifest-reconciles 20 -max-concurrent-mandatory-modules-reconciles 2',
    slots: 27,
  },
  {
    why: 'a limit on Watchers leaves Kymas alone',
    line: '--max-concurrent-watcher-reconciles=1',
    slots: 200,
  },
  {
    why: "Pawl's own flag wins",
    line: '-max-concurrent-kyma-reconciles=5 -max-concurrent-activities=9',
    slots: 9,
  },
])('activity slots: $why', ({ line, slots }) => expect(activitySlots(parse(line))).toBe(slots));

describe('the tables', () => {
  const names = tables.flatMap(({ flags }) => Object.keys(flags));

  test('define each flag once, with a default that can be read, and --help shows it', () => {
    expect(names).toEqual([...flagsByName.keys()]);
    const defaults = parseFlags([]);
    expect(names.filter((name) => defaults[name] === undefined || defaults.given(name))).toEqual([]);
    expect(flagHelp().match(/(?<=^ {2}--)\S+/gm)).toEqual(names);
  });

  test('are what docs/reference/flags.md says', async () => {
    const [introduction] = (await readFile(docs('flags.md'), 'utf8')).split(/^### /m);
    const sections = tables.map(({ title, flags }) => {
      const rows = Object.entries(flags).map(
        ([name, flag]) => `| \`--${name}\` | ${defaultOf(flag) && `\`${defaultOf(flag)}\``} | ${flag.help} |`,
      );
      return [`### ${title}\n`, '| Flag | Default | Meaning |', '|-|-|-|', ...rows].join('\n');
    });
    const page = await format(introduction + sections.join('\n\n'), { parser: 'markdown' });
    await expect(page).toMatchFileSnapshot(docs('flags.md'));
  });

  test('have no flag without effect whose replacement is not documented', async () => {
    const page = await readFile(docs('metrics.md'), 'utf8');
    const idle = names.filter((name) => /no (other )?effect/.test(flagsByName.get(name).help));
    expect(idle).toContain('rate-limiter-burst');
    expect(idle.filter((name) => !page.includes(`\`--${name}\``))).toEqual([]);
  });
});
