// Why a run happened, and which versions it changed. Workflows load this file: keep it pure.
import { type Change, type SentSignal, signals, type Trigger } from './operation.js';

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
