// What the tests of one file share: the images, and Temporal.
import { chown, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { standInDocker } from '../../support/node/build.js';
import { pauseImage, pushBusybox, startImageRegistry } from '../../support/node/images.js';
import { rootInside } from '../../support/node/machine.js';
import { nodePrograms } from '../../support/node/programs.js';
import { images, pushPeerImages } from './peers.js';
import { startProductionTemporal } from './temporal.js';

export async function startStage(temporalSettings: string) {
  const programs = await nodePrograms();
  const registry = await startImageRegistry(programs);
  const made: string[] = [];
  const folder = async () => made[made.push(await mkdtemp(join(tmpdir(), 'pawl-peers-'))) - 1];
  const once = (start) => {
    let started;
    return () => (started ??= start());
  };
  await pushBusybox(programs, registry.url, pauseImage);
  await pushPeerImages(registry.url);

  let temporal;
  const stores = { controlPlane: [], runtime: [] };
  return {
    ...{ programs, registry, folder },

    /** Builds Pawl's image and starts Temporal, the first time that a test needs them. */
    readyForPawl: once(async () => {
      const docker = await standInDocker(
        programs,
        process.env.PAWL_BUILD_CACHE ?? (await folder()),
        registry.port,
      );
      await docker.run('build', '--layers', '-t', images.pawl, '.');
      await docker.run('push', images.pawl);
      return (temporal = await startProductionTemporal(programs, temporalSettings));
    }),

    /** Lends a folder for containerd, which keeps its images from one node to the next. */
    async imageStore(role: keyof typeof stores) {
      const dir = stores[role].pop() ?? (await folder());
      await chown(dir, rootInside, rootInside);
      return { dir, release: () => void stores[role].push(dir) };
    },

    async stop() {
      await Promise.all([temporal?.stop(), registry.stop()]);
      for (const dir of made) await rm(dir, { recursive: true, force: true });
    },
  };
}

export type Stage = Awaited<ReturnType<typeof startStage>>;
