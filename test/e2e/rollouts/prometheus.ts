import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { onPath } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import type { World } from '../../support/index.js';

/** The real Prometheus, scraping `target` twice a second until the world stops. */
export async function startPrometheus(world: World, target: string) {
  const command = onPath('prometheus');
  if (!command) throw new Error("put Debian's prometheus on PATH");
  const config = join(world.dir, 'prometheus.yaml');
  const job = { job_name: 'fleet', scrape_interval: '500ms', static_configs: [{ targets: [target] }] };
  await writeFile(config, JSON.stringify({ scrape_configs: [job] }));
  const host = `127.0.0.1:${await world.ports.any()}`;
  const child = startChild({
    command,
    args: [
      `--config.file=${config}`,
      `--storage.tsdb.path=${join(world.dir, 'prometheus')}`,
      `--web.listen-address=${host}`,
    ],
    logFile: join(world.dir, 'logs', 'prometheus.log'),
  });
  world.onStop(() => child.stop('SIGKILL'));
  const isReady = () =>
    fetch(`http://${host}/-/ready`).then(
      ({ ok }) => ok,
      () => false,
    );
  await child.waitUntil(isReady);
  return `http://${host}`;
}
