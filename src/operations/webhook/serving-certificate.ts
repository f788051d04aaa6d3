// Keeps a running server's certificate current. If its source is damaged or deleted, the last good one stays.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createSecureContext, type Server } from 'node:tls';
import { kinds, secretText } from '../../lib/kube/objects.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { sleepUnlessAborted, within } from '../../lib/timing.js';

interface Deps {
  log: Logger;
  signal: AbortSignal;
}

const rereadMs = 1000;
const firstListMs = 10_000;

/** Acts once on each pair that it is shown, good or bad. */
function loaderFor(server: Server, source: string, log: Logger): (cert?: string, key?: string) => void {
  let seen: string | undefined;
  return (cert = '', key = '') => {
    if (seen === cert + key) return;
    seen = cert + key;
    try {
      if (!cert || !key) throw new Error('tls.crt or tls.key is missing, empty or unreadable');
      // The server forgets its old pair before it has checked the new one.
      createSecureContext({ cert, key });
      server.setSecureContext({ cert, key });
      log.info({ source }, "loaded the webhook's certificate");
    } catch (error) {
      log.warn({ source, error: messageOf(error) }, "could not load the webhook's certificate");
    }
  };
}

/** Reads by name each time, since a kubelet swaps a mounted Secret's files through links. */
export async function followCertificateFiles(
  server: Server,
  dir: string,
  { log, signal }: Deps,
): Promise<void> {
  const load = loaderFor(server, dir, log);
  const read = (name: string): Promise<string> => readFile(join(dir, name), 'utf8').catch(() => '');
  const reload = async (): Promise<void> => load(await read('tls.crt'), await read('tls.key'));
  async function keepReloading(): Promise<void> {
    while (!signal.aborted) await sleepUnlessAborted(rereadMs, signal).then(reload);
  }
  await reload();
  void keepReloading();
}

/** Resolves once the Secret is loaded or known to be absent, so that a new replica is not ready before. */
export async function followCertificateSecret(
  server: Server,
  { name, namespace }: { name: string; namespace: string },
  { controlPlane, log, signal }: Deps & { controlPlane: KubeClient },
): Promise<void> {
  const source = `Secret ${namespace}/${name}`;
  const load = loaderFor(server, source, log);
  const { synced } = controlPlane.watch<Secret>(kinds.Secret, {
    ...{ name, namespace, signal },
    changed: (secret) => load(secretText(secret, 'tls.crt'), secretText(secret, 'tls.key')),
    failed: (error) => log.warn({ source, error: error.message }, "could not read the webhook's certificate"),
  });
  // The rest of Pawl starts even if it may not read that Secret.
  await within(firstListMs, synced, () => undefined);
}
