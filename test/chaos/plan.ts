import type { Dice } from './dice.js';

/** Shares in a thousand faults. Lanes run side by side; restarts are few because each stalls the whole fleet. */
export const shares = {
  requests: { '429': 145, '500': 195, 'connection reset': 195, hang: 50, 'lost reply': 235 },
  workflows: { cancel: 40, terminate: 44, 'workflow reset': 50 },
  processes: {
    'worker killed': 8,
    'leader killed': 4,
    'leader frozen': 4,
    'Temporal restarted': 4,
    'API server restarted': 6,
  },
  objects: { 'wired object edited': 10, 'wired object deleted': 8 },
};

/** The share of the run after which each is due. In groups, faults come on top of one another. */
const spread = (kinds: string[], group = 1) =>
  kinds.map((kind, index) => ({
    kind,
    due: (Math.floor(index / group) + 0.5) / Math.ceil(kinds.length / group),
  }));

/** Lanes of faults, with every kind at least once. Temporal is emptied exactly once, halfway. */
export function planFaults(count: number, dice: Dice) {
  const [requests, workflows, processes, objects] = Object.values(shares).map((lane) =>
    Object.entries(lane).flatMap(([kind, share]) =>
      Array(Math.max(1, Math.floor((count * share) / 1000))).fill(kind),
    ),
  );
  const missing = () => count - 1 - requests.length - workflows.length - processes.length - objects.length;
  while (missing() > 0) requests.push(dice.pick(Object.keys(shares.requests)));
  while (missing() < 0) {
    const repeated = requests.findLastIndex((kind, index) => requests.indexOf(kind) < index);
    requests.splice(repeated, 1);
  }
  // Two lanes, so that a fault that waits for a write does not hold up all the others.
  const mixed = dice.shuffled(requests);
  return [
    spread(mixed.slice(0, mixed.length / 2)),
    spread(mixed.slice(mixed.length / 2)),
    spread(dice.shuffled(workflows)),
    spread(dice.shuffled(processes), 2),
    spread(dice.shuffled(objects)),
    spread(['Temporal emptied']),
  ];
}
