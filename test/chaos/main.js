import { spawnSync } from 'node:child_process';
import { randomInt } from 'node:crypto';
import { InvalidArgumentError, program } from 'commander';

const atLeast = (least) => (text) => {
  if (/^\d{1,9}$/.test(text) && Number(text) >= least) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number of at least ${least}.`);
};

const {
  seed = randomInt(1_000_000),
  faults,
  interval,
} = program
  .name('npm run chaos --')
  .description(
    'Runs a small fleet under faults, then checks what they did to it. See docs/explanation/chaos.md.',
  )
  .option('--seed <number>', "chooses the faults and the users' changes (default: at random)", atLeast(0))
  .option('--faults <count>', 'how many faults must hit', atLeast(20), 500)
  .option('--interval <ms>', 'the mean time between two faults', atLeast(100), 500)
  .parse()
  .opts();

const { status } = spawnSync(
  'npx',
  ['vitest', 'run', '--project', 'chaos', '--reporter', 'verbose', '--disable-console-intercept'],
  {
    stdio: 'inherit',
    env: { ...process.env, PAWL_CHAOS: JSON.stringify({ seed, faults, intervalMs: interval }) },
  },
);
process.exitCode = status ?? 1;
