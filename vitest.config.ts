import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

const withServers = ['test/**/*.servers.test.ts', 'test/suites/**/*.test.ts'];

export default defineConfig({
  test: {
    // A file with servers keeps about one core busy and waits for the rest of its time.
    maxWorkers: Math.max(2, Math.floor(availableParallelism() / 2)),
    maxConcurrency: 8,
    setupFiles: ['test/support/explain-failures.ts'],
    projects: [
      {
        extends: true,
        test: { name: 'unit', include: ['test/**/*.test.ts'], exclude: withServers, testTimeout: 60_000 },
      },
      {
        extends: true,
        test: {
          name: 'servers',
          include: withServers,
          globalSetup: ['test/support/global-setup.ts'],
          testTimeout: 240_000,
          hookTimeout: 240_000,
          expect: { poll: { timeout: 90_000, interval: 200 } },
        },
      },
    ],
  },
});
