// What a person can do about a rollout. The CLI, the dashboard and the run's page all say it with this.
import { describeHold, holdOf } from '../../../engine/annotations.js';
import type { RunLink } from '../../../engine/links.js';
import { type Advice, type Failure, workflowIdOf } from '../../../engine/operation.js';
import { controlPlaneNamespace } from '../../kyma/rules/names.js';
import { wasLost } from './initial-members.js';
import { notificationRefOf } from './notifications.js';
import { isFirstMandatory, withdrawal } from './orders.js';
import { canBeOrdered, wasNotTried } from './record.js';
import { isOpen, isStopped } from './states.js';
import { refOfTrack, type Rollout, type RolloutStatus, trackOfRecord, type Verb } from './types.js';

/** Writes out a command, which for an order has a signal that does the same. */
type Spelling = (command: string, signal?: Verb) => string;

const inTerminal: Spelling = (command) => command;
const onPage: Spelling = (command, signal) =>
  signal ? `send \`${signal}\`, or run \`${command}\`` : `\`${command}\``;

const policyWaits: Record<NonNullable<RolloutStatus['waitsFor']>, string> = {
  Check:
    'It carries on once the checks pass, and no order skips them. If one cannot be evaluated, repair what it calls, or correct it in the policy',
  Predecessor:
    'It carries on once the module that it waits for has been rolled out. See to that rollout, or take the module out of spec.after in the policy',
  WorkingHours:
    'It carries on by itself when working hours begin. To go on sooner, change spec.workingHours in the policy',
};

function afterStop(record: Rollout, status: RolloutStatus, order: (verb: Verb) => string): string {
  const { state, previous, target } = status;
  const back = canBeOrdered.rollback(status) && `go back to ${previous}: ${order('rollback')}`;
  const wayOut = back || (isFirstMandatory(record) && withdrawal);
  // Nothing is known to have failed, so there may be nothing to fix.
  if (wasLost(status))
    return `If ${target} is good: ${order('resume')}. If not, ${wayOut || 'release a fixed version'}`;
  if (wasNotTried(status)) return `Release a fixed version. If ${target} is not at fault: ${order('resume')}`;
  const fix = `Release a fixed version${wayOut ? `, or ${wayOut}` : ''}`;
  if (state === 'Aborted') return fix;
  return `${fix}. If ${target} is not at fault, repair what failed, then: ${order('resume')}`;
}

/** Undefined while the rollout carries on by itself, or is over. */
export function adviceFor(record: Rollout, status: RolloutStatus, spell = inTerminal): string | undefined {
  const ref = refOfTrack(trackOfRecord(record));
  const name = ref.namespace === controlPlaneNamespace ? ref.name : workflowIdOf(ref);
  const order = (verb: Verb): string => spell(`pawl rollout ${verb} ${name}`, verb);
  const { state, wave, awaiting, waitsFor, frozen } = status;
  const hold = holdOf(record);
  if (hold)
    return `It ${hold.explicit ? 'is' : 'was'} ${describeHold(hold)}. Release it: ${spell(`pawl retry ${workflowIdOf(ref)}`)}`;
  if (isStopped(state)) return afterStop(record, status, order);
  if (state === 'Paused') return `Carry on: ${order('resume')}`;
  if (frozen && isOpen(status)) return `End the freeze: ${spell('pawl unfreeze')}`;
  if (awaiting === 'Approval') return `Let wave ${wave} begin: ${order('approve')}`;
  if (awaiting === 'Proof')
    return `Get clusters of wave ${wave} Ready on the version, or pass the wave without that proof: ${order('approve')}`;
  return waitsFor && policyWaits[waitsFor];
}

const linksOfEach = 10;

/** The runs of the clusters and rollouts that the record names. */
export function linksOf(record: Rollout, status: RolloutStatus): RunLink[] {
  const { message, failed, deferred, waitsFor, outbox } = status;
  const track = trackOfRecord(record);
  const links = (label: string, kind: string, names: string[]): RunLink[] =>
    names.slice(0, linksOfEach).map((name) => ({ label, workflowId: `${kind}/${name}` }));
  const named = (pattern: RegExp): string[] => [...message.matchAll(pattern)].map(([, name = '']) => name);
  const predecessors = waitsFor === 'Predecessor' ? named(/(\S+) \S+, whose rollout/g) : [];
  return [
    ...(outbox ? [{ label: 'Webhook', workflowId: workflowIdOf(notificationRefOf(track)) }] : []),
    ...links('Waits for', `rollout/${track.namespace}`, predecessors),
    ...links('Not Ready yet', 'kyma', named(/^wave .*? Ready; ([\w.-]+\/[\w.-]+): /g)),
    ...links(
      'Failed',
      'kyma',
      failed.map(({ cluster }) => cluster),
    ),
    ...links(
      'Deferred',
      'kyma',
      deferred.map(({ cluster }) => cluster),
    ),
  ];
}

/** No order helps against another problem than a halt, such as an invalid policy, so the usual advice stands. */
export function pageAdviceFor(record: Rollout, status: RolloutStatus, problem?: Failure): Advice {
  const advice = (!problem || problem.errorClass === 'RolloutHalted') && adviceFor(record, status, onPage);
  return { nextAction: advice ? `${advice}.` : undefined, links: linksOf(record, status) };
}
