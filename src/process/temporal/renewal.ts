import { classOf, messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import type { Host } from '../host.js';

const rereadMs = 2000;

/** Takes up renewed credentials. Refused ones are tried again, since Temporal may learn of a key after Pawl does. */
export async function keepCredentialsFresh({
  temporal,
  log,
  signal,
}: Pick<Host, 'temporal' | 'log' | 'signal'>): Promise<void> {
  let logged: string | undefined;
  for (;;) {
    await sleepUnlessAborted(rereadMs, signal);
    if (signal.aborted) return;
    try {
      if (await temporal.renew()) log.info({}, "took up Temporal's renewed credentials");
      logged = undefined;
    } catch (failure) {
      const error = messageOf(failure);
      // gRPC words each failed handshake differently.
      const cause = classOf(failure) === 'Unreachable' ? 'handshake' : error;
      if (cause !== logged)
        log.warn({ error }, "cannot use Temporal's renewed credentials; keeping the old ones");
      logged = cause;
    }
  }
}
