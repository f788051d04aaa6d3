import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';
import { noCloud } from './src/sandbox/no-cloud.js';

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
    // A credential helper in the developer's own Docker configuration could reach a cloud too.
    env: { ...noCloud, DOCKER_CONFIG: '/nonexistent' },
    setupFiles: ['test/support/explain-failures.ts'],
    projects: [
      {
        extends: true,
        test: {
          name: 'unit',
          include: ['test/{unit,chaos}/**/*.test.ts'],
          testTimeout: 60_000,
        },
      },
      {
        extends: true,
        test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...withServers },
      },
      { extends: true, test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...withServers } },
      { extends: true, test: { name: 'chaos', include: ['test/chaos/*.chaos.ts'], ...withServers } },
    ],
  },
});
