export interface Progress {
  update(bytes: number): void;
  /** Leaves the terminal's line empty for what is printed next. */
  end(): void;
}

const MiB = 1024 * 1024;
const barWidth = 24;
const clearLine = '\r\x1b[K';

/** A bar on a terminal. Elsewhere a line for each quarter, or for each 25 MiB if the size is unknown. */
export function showProgress(
  name: string,
  totalBytes: number | undefined,
  say: (line: string) => void,
  output: Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'write'> = process.stdout,
): Progress {
  const inMiB = (bytes: number): string => (bytes / MiB).toFixed(0);
  const amount = (bytes: number): string =>
    `${inMiB(bytes)}${totalBytes ? ` of ${inMiB(totalBytes)}` : ''} MiB`;

  if (!output.isTTY) {
    let stepsSaid = 0;
    return {
      update(bytes) {
        const steps = Math.floor(bytes / (totalBytes ? totalBytes / 4 : 25 * MiB));
        if (steps > stepsSaid) say(`${name}: ${amount(bytes)}`);
        stepsSaid = steps;
      },
      end() {},
    };
  }

  let shown = '';
  return {
    update(bytes) {
      const bar = totalBytes ? `[${'#'.repeat((barWidth * bytes) / totalBytes).padEnd(barWidth)}] ` : '';
      // A line that wraps cannot be redrawn.
      const line = `  ${name} ${bar}${amount(bytes)}`.slice(0, (output.columns || 80) - 1);
      if (line !== shown) output.write(`${clearLine}${line}`);
      shown = line;
    },
    end: () => void output.write(clearLine),
  };
}
