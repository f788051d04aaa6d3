import { createRequire } from 'node:module';

export const { description, version } = createRequire(import.meta.url)('../../package.json') as {
  description: string;
  version: string;
};
