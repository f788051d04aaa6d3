import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const servers = 'test/**/*.servers.test.ts';
const suites = 'test/suites/**/*.test.ts';

const withServers = {
  globalSetup: ['test/support/global-setup.ts'],
  testTimeout: 240_000,
  hookTimeout: 240_000,
  expect: { poll: { timeout: 90_000, interval: 200 } },
};

export default defineConfig({
  test: {
    // A file with servers keeps about one core busy and waits for the rest of its time.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    maxConcurrency: 8,
    setupFiles: ['test/support/explain-failures.ts'],
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/**/*.test.ts'],
          exclude: [servers, suites],
          testTimeout: 60_000,
        },
      },
      { extends: true, test: { name: 'servers', include: [servers], ...withServers } },
      { extends: true, test: { name: 'suites', include: [suites], ...withServers } },
      { extends: true, test: { name: 'chaos', include: ['test/chaos/*.chaos.ts'], ...withServers } },
    ],
  },
});
