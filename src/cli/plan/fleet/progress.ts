type Terminal = Pick<NodeJS.WriteStream, 'isTTY' | 'columns' | 'write'>;

const width = 30;
const eraseLine = '\r\x1b[K';

/** One redrawn line on a terminal. Anywhere else it prints nothing. */
export class ProgressBar {
  constructor(private readonly stream: Terminal) {}

  say(text: string): void {
    const { isTTY, columns } = this.stream;
    // A line that wraps cannot be erased.
    if (isTTY) this.stream.write(eraseLine + text.slice(0, (columns || 80) - 1));
  }

  show(done: number, total: number): void {
    const bar = '#'.repeat(Math.floor((width * done) / total)).padEnd(width, '-');
    this.say(`${done}/${total} clusters [${bar}]`);
  }

  clear(): void {
    this.say('');
  }
}
