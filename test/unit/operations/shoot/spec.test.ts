import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { dueChores } from '../../../../src/operations/shoot/rules/chores.js';
import { defaultedSpec } from '../../../../src/operations/shoot/rules/defaults.js';
import { newTasksOf, specRecordOf } from '../../../../src/operations/shoot/rules/requests.js';
import { dueFiring, nextFiring } from '../../../../src/operations/shoot/rules/schedules.js';
import { specProblem } from '../../../../src/operations/shoot/rules/validation.js';
import {
  maintainedVersion,
  parseServerVersion,
  resolveVersion,
} from '../../../../src/operations/shoot/rules/versions.js';
import {
  defaultWindow,
  isInWindow,
  nextWindowMoment,
} from '../../../../src/operations/shoot/rules/window.js';
import { minutesAgo, now, profile, seedOf, shootOf, statusIn } from './fixtures.js';

const offered = profile.spec.kubernetes.versions;
const pool = { name: 'p', machine: { type: 'small' }, minimum: 1, maximum: 1 };
const pools = (more = {}) => ({ provider: { type: 'cloud', workers: [{ ...pool, ...more }] } });
const sources = {
  seed: seedOf({ networks: { shootDefaults: { pods: '10.1.0.0/16', services: '10.2.0.0/16' } } }),
  cloudProfile: profile,
  projectName: 'bar',
  defaultDomain: 'example.com',
};
const defaulted = (parts) => ({ ...shootOf(parts), spec: defaultedSpec(shootOf(parts), sources, now) });
const rolledOut = (shoot) => ({ 'pawl.dev/shoot': JSON.stringify({ last: specRecordOf(shoot) }) });

describe('versions', () => {
  test.each([
    [undefined, undefined, '1.34.10'],
    ['1', undefined, '1.34.10'],
    ['1.33', undefined, '1.33.2'],
    ['1.3', undefined, undefined],
    ['1.35', undefined, undefined],
    ['1.34', '1.34.9', '1.34.9'],
    ['1.34', '1.33.2', '1.34.10'],
  ])('%s on a shoot that runs %s means %s', (wanted, running, want) => {
    expect(resolveVersion(wanted, offered, running, now)).toBe(want);
  });

  test.each([
    ['1.34.9', true, '1.34.10'],
    ['1.34.9', false, undefined],
    ['1.34.10', true, undefined],
    ['1.33.1', false, '1.33.2'],
    ['1.32.5', false, '1.33.2'],
    // These have left the CloudProfile.
    ['1.34.1', false, '1.34.10'],
    ['1.33.9', false, '1.34.10'],
    ['1.30.1', false, undefined],
  ])('maintenance takes %s, with autoUpdate %s, to %s', (current, autoUpdate, want) => {
    expect(maintainedVersion(current, offered, autoUpdate, now)).toBe(want);
  });

  test("a server's is compared without its prefix and suffix", () => {
    expect(['v1.34.1+abc', '1.2.3-foo.12'].map(parseServerVersion)).toEqual(['1.34.1', '1.2.3']);
    expect(() => parseServerVersion('v1.34')).toThrow('cannot parse version "v1.34"');
  });
});

describe('defaults', () => {
  test('come from the Seed, the CloudProfile and the domains, and are stable', () => {
    const { spec } = defaulted({ spec: { ...pools(), seedName: undefined } });
    expect(spec).toMatchObject({
      seedName: 'one',
      kubernetes: { version: '1.34.10' },
      networking: { pods: '10.1.0.0/16', services: '10.2.0.0/16' },
      dns: { domain: 'foo.bar.example.com' },
      provider: { workers: [{ machine: { image: { name: 'linux', version: '20.04.1' } } }] },
    });
    expect(defaulted({ spec }).spec).toEqual(spec);
    expect(specProblem(shootOf({ spec }), profile, now)).toBeUndefined();
  });

  test('change neither the image nor the domain of a shoot that exists', () => {
    const image = { name: 'linux', version: '18.04.2' };
    const annotations = rolledOut(shootOf({ spec: pools({ machine: { type: 'small', image } }) }));
    const { spec } = defaulted({ annotations, spec: pools(), status: { uid: 'uid-1' } });
    expect([spec.provider.workers[0].machine.image, spec.dns]).toEqual([image, undefined]);
  });
});

const running = (version: string) => ({ 'pawl.dev/kubernetes-version': version });
test.each([
  { spec: { kubernetes: { version: '1.31' } }, says: 'offers no usable kubernetes version 1.31' },
  { spec: { kubernetes: { version: '1.34.2' } }, says: 'does not offer kubernetes version 1.34.2' },
  { spec: { kubernetes: { version: '1.33.1' } }, says: 'has expired' },
  { spec: { kubernetes: { version: '1.33.2' } }, annotations: running('1.34.9'), says: 'downgrade' },
  { spec: { kubernetes: { version: '1.34.9' } }, annotations: running('1.32.5'), says: 'cannot skip' },
  { spec: { region: 'south' }, says: 'region south' },
  { spec: pools({ zones: ['b'] }), says: 'zone b' },
  { spec: pools({ machine: { type: 'small', image: { name: 'dos' } } }), says: 'machine image dos' },
  {
    spec: { hibernation: { schedules: [{ start: '61 * * * *' }] } },
    says: 'hibernation schedule "61 * * * *"',
  },
])('a spec is refused: $says', ({ says, ...parts }) => {
  expect(specProblem(defaulted(parts), profile, now)).toContain(says);
});

test('a version that runs may leave the catalogue', () => {
  const shoot = defaulted({ spec: { kubernetes: { version: '1.30.1' } }, annotations: running('1.30.1') });
  expect(specProblem(shoot, profile, now)).toBeUndefined();
});

test('so may a region, a zone and a machine type, but only for the pool that uses them', () => {
  const retired = { machine: { type: 'old' }, zones: ['z'] };
  const annotations = rolledOut(defaulted({ spec: pools(retired) }));
  const problemWith = (spec: object) =>
    specProblem(defaulted({ annotations, spec, status: { uid: 'uid-1' } }), profile, now);
  expect(problemWith(pools(retired))).toBeUndefined();
  expect(problemWith({ ...pools(retired), region: 'south' })).toBeUndefined();
  expect(problemWith(pools({ ...retired, zones: ['z', 'y'] }))).toContain('zone y');
  expect(problemWith(pools({ ...retired, name: 'q' }))).toContain('machine type old');
});

const dns = ['deployDNSRecordInternal', 'deployDNSRecordExternal'];
test.each([
  { why: 'nothing', want: [] },
  { why: 'waking', before: { hibernation: { enabled: true } }, want: ['deployInfrastructure', ...dns] },
  { why: 'new DNS settings', before: { dns: { domain: 'a' } }, want: dns },
  {
    why: 'new infrastructure',
    before: { provider: { infrastructureConfig: { a: 1 } } },
    want: ['deployInfrastructure'],
  },
])('the tasks for $why', ({ before, want }) => {
  const annotations = rolledOut(shootOf({ spec: { ...pools(), ...before } }));
  expect(newTasksOf(shootOf({ annotations, spec: pools() }))).toEqual(want);
});

describe('a maintenance window', () => {
  const within = (begin: string, end: string, time: string) =>
    isInWindow(
      shootOf({ spec: { maintenance: { timeWindow: { begin, end } } } }),
      new Date(`2026-03-10T${time}Z`),
    );

  test.each([
    ['010000+0000', '020000+0000', '01:45:00', true],
    ['010000+0000', '020000+0000', '01:45:01', false],
    ['003000+0100', '020000+0100', '23:45:00', true],
    ['003000+0100', '020000+0100', '00:40:00', true],
    ['003000+0100', '020000+0100', '23:29:59', false],
    ['soon', '', '09:00:00', true],
  ])('from %s to %s, at %s UTC: %s', (begin, end, time, want) => {
    expect(within(begin, end, time)).toBe(want);
  });

  test("holds each shoot's next moment", () => {
    const property = fc.property(fc.uuid(), fc.integer({ min: 0, max: 2880 }), (uid, minutes) => {
      const timeWindow = defaultWindow(shootOf({ metadata: { uid } }));
      const shoot = shootOf({ metadata: { uid }, spec: { maintenance: { timeWindow } } });
      const from = new Date(minutesAgo(minutes));
      const moment = nextWindowMoment(shoot, from);
      return (
        isInWindow(shoot, moment) && moment > from && moment.getTime() - from.getTime() <= 25 * 3_600_000
      );
    });
    fc.assert(property, { seed: 1 });
  });
});

describe('a hibernation schedule', () => {
  const scheduled = (schedule: object, handledMinutesAgo = 600, state = 'Succeeded') =>
    shootOf({
      spec: { hibernation: { schedules: [schedule] } },
      status: statusIn(state, { lastHibernationTriggerTime: minutesAgo(handledMinutesAgo) }),
    });

  test.each([
    { why: 'fires on the minute', shoot: scheduled({ start: '0 12 * * *' }), want: true },
    {
      why: 'the latest firing wins',
      shoot: scheduled({ start: '0 11 * * *', end: '30 11 * * *' }),
      want: false,
    },
    {
      why: 'follows its zone',
      shoot: scheduled({ start: '0 20 * * *', location: 'Asia/Tokyo' }),
      want: true,
    },
    {
      why: 'fires once, so a manual change holds',
      shoot: scheduled({ start: '0 11 * * *' }, 60),
      want: undefined,
    },
    { why: 'is not made up for after two hours', shoot: scheduled({ start: '59 9 * * *' }), want: undefined },
  ])('$why', ({ shoot, want }) => {
    expect(dueFiring(shoot, now)?.hibernate).toBe(want);
  });

  test('says when it next fires, and leaves a Failed shoot alone', () => {
    const schedule = { start: '0 12 * * *', end: '0 7 * * 1-5' };
    expect(nextFiring(scheduled(schedule), now)).toEqual(new Date('2026-03-11T07:00:00Z'));
    const chores = (state: string) =>
      dueChores({ shoot: scheduled(schedule, 600, state), accessSecrets: [] }, now);
    expect([chores('Error'), chores('Failed')]).toEqual([['schedule'], []]);
  });
});
