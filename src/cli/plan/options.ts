import { InvalidArgumentError, Option } from 'commander';

function parseSample(text: string): number {
  if (text === 'all') return Infinity;
  if (/^\d+$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number, or all.');
}

export const sampleOption = (): Option =>
  new Option('--sample <count>', 'clusters to dry-run for each kind of change, or all')
    .argParser(parseSample)
    .default(1);

export const jsonOption = (): Option => new Option('-o, --output <format>', 'for programs').choices(['json']);
