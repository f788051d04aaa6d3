// Each fault lies in wait for Pawl's own traffic, so that it lands in the middle of something.
// It resolves with what it hit, or with nothing if it missed.
import pLimit from 'p-limit';
import { aborted, sleepUnlessAborted } from '../../src/lib/timing.js';
import type { World } from '../support/index.js';
import type { Dice } from './dice.js';
import type { Writer } from './evidence.js';
import type { Processes } from './processes.js';
import type { Exchange, FaultProxy, Trap, Verdict } from './proxy.js';
import type { Vandal } from './subjects/webhook.js';
import type { TemporalData } from './temporal-data.js';

interface Targets {
  world: World;
  proxy: FaultProxy;
  processes: Processes;
  temporalData: TemporalData;
  vandal: Vandal;
  /** What a rollout has got to, if some clusters have its version and others have not. */
  halfDoneRollout(): Promise<string | undefined>;
  signal: AbortSignal;
}

type Hit = Promise<string | undefined>;

const burstMs = 3000;
/** The Lease is polled all the time, so it would otherwise draw the faults away from the work. */
const leaseShare = 0.04;
const byRun = ({ isWrite, writer }: Exchange) => isWrite && !!writer;
const renewal = ({ isWrite, onLease }: Exchange) => isWrite && onLease;
const describe = ({ server, method, path, writer, process }: Exchange) =>
  `${method} ${server}${path.split('?')[0]} by ${writer ? Object.values(writer).join(' ') : process}`;

export function faultsOn(targets: Targets) {
  const { world, proxy, processes, temporalData, vandal, halfDoneRollout, signal } = targets;
  const { client } = world.temporal;
  const inTurn = pLimit(1);
  const over = aborted(signal).then(() => undefined);

  /** Springs once, on the next exchange that matches or the one after. That one waits until `act` has ended. */
  function ambush(
    dice: Dice,
    { stage, matches }: Omit<Trap, 'spring'>,
    verdict: Verdict,
    act: (exchange: Exchange) => unknown = () => true,
  ): Hit {
    let skip = dice.between(0, 1);
    const hit = new Promise<string | undefined>((resolve) => {
      const trap: Trap = {
        stage,
        matches: (exchange) => !signal.aborted && matches(exchange) && skip-- <= 0,
        async spring(exchange) {
          proxy.traps.delete(trap);
          const landed = await (async () => act(exchange))().catch(() => false);
          resolve(landed === false ? undefined : describe(exchange));
          return verdict;
        },
      };
      proxy.traps.add(trap);
    });
    return Promise.race([hit, over]);
  }

  /** Up to three more of the same caller's requests fare alike, since one alone is ridden out unseen. */
  const onRequest = (verdict: Verdict) => (dice: Dice) => {
    const writesOnly = dice.chance(0.4);
    let more = verdict === 'hang' ? 0 : dice.between(0, 3);
    const aimsAtLease = dice.chance(leaseShare);
    const callerOf = ({ server, writer, process, onLease }: Exchange) =>
      `${server}/${writer?.runId ?? process}/${onLease}`;
    const matches = ({ isWrite, onLease }: Exchange) => onLease === aimsAtLease && (isWrite || !writesOnly);
    return ambush(dice, { stage: 'request', matches }, verdict, (first) => {
      const burst: Trap = {
        stage: 'request',
        matches: (next) => callerOf(next) === callerOf(first) && more-- > 0,
        spring: () => verdict,
      };
      proxy.traps.add(burst);
      setTimeout(() => proxy.traps.delete(burst), burstMs);
    });
  };

  const midWrite = (dice: Dice, act: (exchange: Exchange) => unknown, matches = byRun) =>
    ambush(dice, { stage: 'reply', matches }, 'pass', act);

  const onRun = (act: (handle, writer: Writer, dice: Dice) => Promise<unknown>) => (dice: Dice) =>
    midWrite(dice, ({ writer }) =>
      client.withDeadline(Date.now() + 3000, async () => {
        const handle = client.workflow.getHandle(writer.workflowId, writer.runId);
        return (await handle.describe()).status.name === 'RUNNING' && act(handle, writer, dice);
      }),
    );

  /** To any point of the open run or, now and then, of an earlier run for the same object. */
  async function reset(_handle, { workflowId, runId: open }: Writer, dice: Dice) {
    const earlier = proxy.writes.filter(({ writer }) => writer?.workflowId === workflowId);
    const runId = dice.chance(0.3) ? dice.pick(earlier).writer.runId : open;
    const { events } = await client.workflow.getHandle(workflowId, runId).fetchHistory();
    const point = dice.pick(events.filter((event) => event.workflowTaskCompletedEventAttributes));
    await client.workflowService.resetWorkflowExecution({
      namespace: world.temporal.namespace,
      workflowExecution: { workflowId, runId },
      workflowTaskFinishEventId: point.eventId,
      requestId: crypto.randomUUID(),
      reason: 'chaos',
    });
  }

  async function restart(dice: Dice, server, matches: Trap['matches']): Hit {
    const hit = await midWrite(dice, () => server.stop('SIGKILL'), matches);
    await server.start();
    return hit;
  }

  /** During a run's write or its own renewal. */
  async function onLeader(dice: Dice, act: (name: string) => unknown): Hit {
    let name: string | undefined;
    const strike = () => !!(name = processes.leader()) && act(name);
    const hit = await midWrite(dice, strike, dice.chance(0.3) ? renewal : byRun);
    return hit && `${name}, at ${hit}`;
  }

  /** It wakes once another has taken over, still believing that it leads. */
  async function freezeLeader(dice: Dice): Hit {
    let frozen: { name: string; thaw(): void } | undefined;
    const hit = await onLeader(dice, (name) => (frozen = { name, thaw: processes.freeze(name) }));
    if (!frozen) return undefined;
    while (proxy.claims.at(-1).process === frozen.name && !signal.aborted)
      await sleepUnlessAborted(100, signal);
    await sleepUnlessAborted(dice.between(0, 1000), signal);
    frozen.thaw();
    return hit;
  }

  return {
    '429': onRequest('throttle'),
    '500': onRequest('fail'),
    'connection reset': onRequest('reset'),
    hang: onRequest('hang'),
    'lost reply': (dice: Dice) =>
      ambush(dice, { stage: 'reply', matches: dice.chance(leaseShare) ? renewal : byRun }, 'reset'),

    cancel: onRun((handle) => handle.cancel()),
    terminate: onRun((handle) => handle.terminate('chaos')),
    'workflow reset': onRun(reset),

    'worker killed': (dice: Dice) =>
      midWrite(
        dice,
        ({ process }) => processes.kill(process),
        (exchange) => byRun(exchange) && !!exchange.process,
      ),
    'leader killed': (dice: Dice) => onLeader(dice, processes.kill),
    'leader frozen': freezeLeader,
    'Temporal restarted': (dice: Dice) => inTurn(() => restart(dice, world.temporal, byRun)),
    'API server restarted'(dice: Dice) {
      const cluster = dice.pick([world.controlPlane, ...world.runtimes]);
      return restart(dice, cluster, ({ server, writer }) => server === cluster.name && !!writer);
    },
    'Temporal emptied': () =>
      inTurn(async () => {
        const rollout = await halfDoneRollout();
        if (rollout) await temporalData.lose();
        return rollout;
      }),

    'wired object edited': vandal.edit,
    'wired object deleted': vandal.delete,
  };
}
