import { expect, test } from 'vitest';
import { reportingSince, unreportedSince } from '../../../../src/operations/watcher/rules/silence.js';
import { day, watcherWith } from './fixtures.js';

const at = (seconds) => new Date(day(0).getTime() + 1000 * seconds);
const converged = { inputs: 'same', specs: { runtime: 'before' }, at: at(0) };

test.each([
  { why: 'a change that nobody reported', silent: true },
  { why: 'one whose last report was answered by a run', heard: -1, silent: true },
  { why: "a deletion of the runtime's Kyma", specs: {}, silent: true },
  { why: 'no change', specs: { runtime: 'before' } },
  { why: 'a report that is in flight', heard: 599 },
  { why: 'one that waits for a worker', heard: 10 },
  { why: 'one whose change a slow webhook stored after the pass', heard: -1, now: 33 },
  { why: 'an open run', mark: null },
  { why: "a run that never saw the runtime's Kyma", mark: { ...converged, specs: {} } },
  { why: 'new credentials, which may lead elsewhere', inputs: 'other' },
])('only a change without a report is silence: $why', (row) => {
  const { mark = converged, heard, now = 600, inputs = 'same', specs = { runtime: 'after' }, silent } = row;
  const annotations = {
    'pawl.dev/converged': JSON.stringify(mark),
    'pawl.dev/watcher-heard-at': heard && at(heard).toISOString(),
  };
  expect(unreportedSince({ metadata: { annotations } }, { inputs, specs }, at(now))).toEqual(silent && at(0));
});

const watching = (group, resource) => ({ resourceToWatch: { group, version: '*', resource } });

test.each([
  { why: 'the usual Watcher asks for reports', spec: {}, asks: true },
  { why: 'so does one of everything', spec: watching('*', '*'), asks: true },
  { why: 'one of the status does not', spec: { field: 'status' } },
  { why: 'nor one of another kind', spec: watching('', 'secrets') },
  { why: "nor another component's", spec: { manager: 'other' } },
  { why: 'nor one that runtimes never get', spec: { labelsToWatch: { 'not a key': '' } } },
])('$why', ({ spec, asks }) => {
  const watcher = watcherWith(spec, { creationTimestamp: at(0).toISOString() });
  expect(reportingSince([watcher])).toEqual(asks && at(0));
});
