import { isDeleting } from '../../lib/kube/objects.js';
import { isOwnWiring, isUpToDate } from './rules/own-wiring.js';
import { wiringKind, type WebhookWiring } from './rules/types.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { messageOf } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { sleepUnlessAborted } from '../../lib/timing.js';

interface OwnWiringDeps {
  controlPlane: KubeClient;
  log: Logger;
  signal: AbortSignal;
  wiring: WebhookWiring;
  /** If not, one that an earlier Pawl left is deleted: with nothing behind it, it would refuse every template. */
  wanted: boolean;
}

const checkMs = 1000;
const afterFailureMs = 15_000;

/** Keeps the wiring of Pawl's own validator as the flags ask, until the signal aborts. */
export async function keepOwnWiring({
  controlPlane,
  log,
  signal,
  wiring,
  wanted,
}: OwnWiringDeps): Promise<void> {
  const { name, namespace } = wiring.metadata;
  const watched = controlPlane.watch<WebhookWiring>(wiringKind, { name, namespace, signal });
  // An older CRD would drop the owner in silence.
  const writer = { manager: 'pawl', strict: true };

  async function settle(live: WebhookWiring | undefined): Promise<unknown> {
    if (!live) return wanted && controlPlane.create(wiring, writer);
    if (isDeleting(live) || !isOwnWiring(live)) return undefined;
    if (!wanted) return controlPlane.delete(live, { uid: live.metadata.uid });
    if (isUpToDate(wiring, live)) return undefined;
    return controlPlane.replace({ ...live, spec: { ...live.spec, ...wiring.spec } }, writer);
  }

  await watched.synced.catch(() => undefined);
  while (!signal.aborted) {
    const pauseMs = await settle(watched.get(name)).then(
      () => checkMs,
      (error: unknown) => {
        log.warn({ error: messageOf(error) }, "could not write the wiring of Pawl's own validator");
        return afterFailureMs;
      },
    );
    await sleepUnlessAborted(pauseMs, signal);
  }
}
