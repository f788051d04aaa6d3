import { Option } from 'commander';

export interface OutputOptions {
  output: 'table' | 'json';
}

export const outputOption = (): Option =>
  new Option('-o, --output <format>', 'how to print').choices(['table', 'json']).default('table');
