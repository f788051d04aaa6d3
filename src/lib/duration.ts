const msPerUnit: Record<string, number> = {
  ns: 1e-6,
  us: 1e-3,
  µs: 1e-3,
  μs: 1e-3,
  ms: 1,
  s: 1000,
  m: 60_000,
  h: 3_600_000,
};
const term = /(\d+(?:\.\d*)?|\.\d+)(ns|us|µs|μs|ms|s|m|h)/gy;
/** Go counts nanoseconds in 63 bits. */
const longestMs = 2 ** 63 / 1e6;

const toWholeNanoseconds = (ms: number): number => Number(ms.toFixed(6));

/** Milliseconds of a Go duration such as `1h30m` or `100ms`; undefined if the text is not one. */
export function parseDuration(text: string): number | undefined {
  const unsigned = text.replace(/^[-+]/, '');
  if (unsigned === '0') return 0;
  const terms = [...unsigned.matchAll(term)];
  if (terms.length === 0 || terms.map(([whole]) => whole).join('') !== unsigned) return undefined;
  const ms = terms.reduce((sum, [, count, unit = '']) => sum + Number(count) * (msPerUnit[unit] ?? 0), 0);
  if (ms > longestMs) return undefined;
  return toWholeNanoseconds(text.startsWith('-') && ms > 0 ? -ms : ms);
}

/** For Pawl's own settings, which may begin with days of 24 hours: `2d`, `1d12h`. Others' stay Go's. */
export const parseDurationWithDays = (text: string): number | undefined =>
  parseDuration(text.replace(/^(\d+(?:\.\d+)?)d/, (_, days: string) => `${(Number(days) * 24).toFixed(9)}h`));

/** As Go prints a duration, and so as Kubernetes stores one: `1h30m0s`, `1.5s`, `100ms`. */
export function formatDuration(ms: number): string {
  if (ms < 0) return `-${formatDuration(-ms)}`;
  if (ms === 0) return '0s';
  if (ms < 1000) return `${toWholeNanoseconds(ms)}ms`;
  const hours = Math.floor(ms / 3_600_000);
  const minutes = Math.floor(ms / 60_000) % 60;
  const seconds = `${((ms % 60_000) / 1000).toFixed(9).replace(/\.?0+$/, '')}s`;
  if (hours > 0) return `${hours}h${minutes}m${seconds}`;
  return minutes > 0 ? `${minutes}m${seconds}` : seconds;
}
