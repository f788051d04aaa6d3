import { createEventRecorder } from '../../activities/runner/events.js';
import { whyRunWiring } from '../../activities/webhook/assess.js';
import { createWiringWaits } from '../../activities/webhook/backend.js';
import { createWiringHandler, listWirings } from '../../activities/webhook/handler.js';
import type { Clusters } from '../../activities/webhook/survey.js';
import { createUnwireActivities } from '../../activities/webhook/unwire.js';
import { createWireActivities } from '../../activities/webhook/wire.js';
import { ClientPool } from '../../lib/kube/pool.js';
import { messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { keepOwnWiring } from './own-wiring.js';
import { watchWirings } from './watches.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { ownWiringFor, wiresItself } from './validator.js';
import type { WebhookFlags } from './flags.js';

const lookAgainMs = 60_000;

const clustersOf = ({ controlPlane, clientOptions, flags }: Environment<WebhookFlags>): Clusters => ({
  controlPlane,
  pool: new ClientPool({ ...clientOptions, allowLocal: flags['allow-local-kubeconfig-access'] }),
});

export function worker(environment: Environment<WebhookFlags>): WorkerParts {
  const { controlPlane, log } = environment;
  const clusters = clustersOf(environment);
  const events = createEventRecorder(controlPlane, log);
  return {
    handlers: { webhook: createWiringHandler(clusters) },
    activities: { ...createWireActivities(clusters), ...createUnwireActivities(clusters, events) },
    waits: createWiringWaits(controlPlane),
  };
}

/** An installation with Lifecycle Manager's CRDs and rights alone stays here, and loses nothing by it. */
async function untilWiringsAreServed({
  controlPlane,
  flags,
  log,
  signal,
}: StarterEnvironment<WebhookFlags>): Promise<void> {
  const isServed = (): Promise<boolean> => listWirings(controlPlane).then(Boolean, () => false);
  if (await isServed()) return;
  const remedy = 'run "pawl install" and apply what "pawl rights" prints';
  if (wiresItself(flags))
    log.warn({ remedy }, 'the validator has no mounted certificate and cannot be wired');
  else log.info({ remedy }, 'WebhookWirings cannot be listed, so none is wired');
  do {
    await sleepUnlessAborted(
      Math.min(lookAgainMs, flags['webhook-wiring-sync-period'] || lookAgainMs),
      signal,
    );
    signal.throwIfAborted();
  } while (!(await isServed()));
}

async function follow(environment: StarterEnvironment<WebhookFlags>): Promise<void> {
  const { flags } = environment;
  await untilWiringsAreServed(environment);
  const clusters = clustersOf(environment);
  await watchWirings({ ...environment, whyRun: (ref) => whyRunWiring(clusters, ref) });
  await keepOwnWiring({ ...environment, wiring: ownWiringFor(flags), wanted: wiresItself(flags) });
}

/** Does not wait for the watches, since their CRD may never be served. */
export async function lead(environment: StarterEnvironment<WebhookFlags>): Promise<void> {
  const { log, signal } = environment;
  follow(environment).catch((error: unknown) => {
    if (!signal.aborted) log.error({ error: messageOf(error) }, 'stopped watching WebhookWirings');
  });
}
