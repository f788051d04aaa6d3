import type { RunFlags } from '../src/sandbox/types.js';

/** main.ts describes those of the command line. */
export interface Options {
  quick: boolean;
  runs: number;
  flags: RunFlags;
  profile?: string;
  sizes: number[];
  mebibytes: number[];
  modules: number;
  slice: number;
  restart: boolean;
  plan: boolean;
  copy: boolean;
  periods: number;
  minutes: number;
  /** Prints and saves a result at once, so that a later failure does not lose it. */
  report(result: Result): void;
}

export interface Figure {
  name: string;
  unit: string;
  median: number;
  min: number;
  max: number;
  runs: number;
}

export interface Check {
  name: string;
  value: number;
  /** Absent for a ratio that is only reported. */
  atMost?: number;
  met?: boolean;
}

export interface Result {
  title: string;
  figures: Figure[];
  checks: Check[];
}

export function figure(name: string, unit: string, samples: number[]): Figure {
  const sorted = samples.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  const median = (sorted[Math.floor(middle)]! + sorted[Math.ceil(middle)]!) / 2;
  return { name, unit, median, min: sorted[0]!, max: sorted.at(-1)!, runs: sorted.length };
}

export const check = (name: string, value: number, atMost?: number): Check => ({
  ...{ name, value, atMost },
  met: atMost === undefined ? undefined : value <= atMost,
});

export const ratio = (a: Figure, b: Figure, atMost?: number): Check =>
  check(`${a.name} / ${b.name}`, a.median / b.median, atMost);

export const skipped = (what: string, reason: string): Result => ({
  title: `${what} was skipped: ${reason}`,
  figures: [],
  checks: [],
});

/** Samples by name, in the order in which the names first came. */
export class Samples {
  private readonly byName = new Map<string, { unit: string; values: number[] }>();

  add(name: string, unit: string, value: number): void {
    this.byName.set(name, { unit, values: [...(this.byName.get(name)?.values ?? []), value] });
  }

  of(name: string): Figure {
    const { unit, values } = this.byName.get(name)!;
    return figure(name, unit, values);
  }

  all(prefix = ''): Figure[] {
    return [...this.byName.keys()].filter((name) => name.startsWith(prefix)).map((name) => this.of(name));
  }
}

const shown = (value: number): string => String(Number(value.toPrecision(3)));

export function render({ title, figures, checks }: Result): string {
  const width = Math.max(...[...figures, ...checks].map(({ name }) => name.length));
  const lines = [
    ...figures.map(({ name, unit, median, min, max, runs }) => {
      const spread = runs > 1 ? `${shown(min)} to ${shown(max)}, ${runs} runs` : '1 run';
      return `${name.padEnd(width)}  ${shown(median)} ${unit} (${spread})`;
    }),
    ...checks.map(({ name, value, atMost, met }) => {
      const verdict = atMost === undefined ? '' : `, target ${atMost}: ${met ? 'met' : 'MISSED'}`;
      return `${name.padEnd(width)}  ${shown(value)}${verdict}`;
    }),
  ];
  return `${title}\n${lines.map((line) => `  ${line}\n`).join('')}`;
}
