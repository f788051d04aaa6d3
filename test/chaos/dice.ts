import { createHash } from 'node:crypto';

export type Dice = ReturnType<typeof diceFor>;

/** Each name has a sequence of its own, so one party's timing cannot change another's choices. */
export function diceFor(seed: number, name: string) {
  let thrown = 0;
  const next = () =>
    createHash('sha256').update(`${seed}/${name}/${thrown++}`).digest().readUInt32BE() / 2 ** 32;
  const between = (least: number, most: number) => least + Math.floor(next() * (most - least + 1));
  return {
    between,
    chance: (share: number) => next() < share,
    pick: <T>(items: readonly T[]): T => items[between(0, items.length - 1)],
    shuffled: <T>(items: T[]): T[] =>
      items
        .map((item) => ({ item, rank: next() }))
        .sort((a, b) => a.rank - b.rank)
        .map(({ item }) => item),
  };
}
