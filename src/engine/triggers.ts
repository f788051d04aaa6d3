// Why a run happened, and which versions it changed. Workflows load this file: keep it pure.
import { type Author, type Change, type SentSignal, signals, type Trigger } from './operation.js';

/** Memos, so that a list of runs tells these with no history and no worker. */
export const memoKeys = { triggers: 'triggers', changes: 'changes', ignored: 'ignoredSignals' } as const;

const maxTriggers = 5;
const maxChanges = 300;

/** The dispatcher's own reasons, in plainer words. */
const plainer = new Map([
  ['held', 'a hold'],
  ['released', 'the end of a hold'],
  ['unconverged', 'new or unfinished'],
  ['changed', 'its inputs changed'],
  ['due', 'a window, renewal or schedule fell due'],
]);

const controls = ['a hold', 'a pin', 'an unpin', 'a freeze'] as const;

/** The run's memo is all that is left of a control once it has ended, so this has its author and reason. */
export const controlTrigger = (
  control: (typeof controls)[number],
  terms: string,
  { by, reason }: Author,
): Trigger => ({
  reason: `${control}${terms}${reason ? `: ${reason}` : ''}`,
  by,
});

export const isControl = ({ reason }: Trigger): boolean => controls.some((each) => reason.startsWith(each));

export const describeReason = (reason: string): string => plainer.get(reason) ?? reason;

export const describeTrigger = ({ reason, by }: Trigger): string =>
  describeReason(reason) + (by ? `, by ${by}` : '');

export const describeChange = ({ module, from, to }: Change): string =>
  `${module} ${from ?? 'none'} → ${to ?? 'none'}`;

/** `changed` says nothing but its reason. */
export const signalTrigger = ({ signal, reason, by }: Omit<SentSignal, 'at'>): Trigger => ({
  reason: reason && signal === signals.changed ? reason : [signal, reason].filter(Boolean).join(': '),
  by,
});

/** Keeps the first, which started the run, and the latest. */
export function withTriggers(known: Trigger[], more: Trigger[]): Trigger[] {
  const all = [...known, ...more];
  const texts = all.map(describeTrigger);
  const [first, ...later] = all.filter((each, index) => texts.indexOf(describeTrigger(each)) === index);
  return first ? [first, ...later.slice(1 - maxTriggers)] : [];
}

/**
 * A run's changes after another plan. `versions` says for each module what is installed and what is to be.
 * An earlier change stays if its writes began, and otherwise gives way to the plan's.
 */
export function withVersions(known: Change[], versions: Change[]): Change[] {
  const installed = new Map(versions.map(({ module, from }) => [module, from]));
  const last = new Map(known.map((change) => [change.module, change]));
  const begun = known.filter(
    (change) => last.get(change.module) !== change || installed.get(change.module) !== change.from,
  );
  return [...begun, ...versions.filter(({ from, to }) => from !== to)].slice(-maxChanges);
}

/** A release that is planned again counts once. */
export function withRelease(known: Change[], release: Change): Change[] {
  const last = known.at(-1);
  return last && describeChange(last) === describeChange(release)
    ? known
    : [...known, release].slice(-maxChanges);
}
