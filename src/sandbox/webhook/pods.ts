import { once } from 'node:events';
import { connect, createServer, type Server, type Socket } from 'node:net';
import { pipeline } from 'node:stream';
import { z } from 'zod';
import type { Validator } from '../../operations/webhook/rules/admission.js';
import { messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { createAdmissionServer } from '../../operations/webhook/admission-server.js';
import { close } from '../host/listen.js';
import { loopback } from '../host/ports.js';
import type { PodContext, PodRunner, RunningPod, Workload } from '../kubelet/types.js';
import { isLoopback } from '../watcher/report.js';

export const webhookImage = 'stand-in.invalid/webhook';
export const pawlImage = 'stand-in.invalid/pawl';
export const certificateMount = '/certs';
/** The stand-in webhook denies an object that has this annotation, with its value as the reason. */
export const denyAnnotation = 'sandbox.pawl.dev/deny';

const rereadMs = 500;
const firstUnprivilegedPort = 1024;

const runs = (image: string) => (workload: Workload) =>
  workload.spec.template.spec.containers[0]?.image === image;

/** No proxy runs, so a pod listens on its Service's address itself. It is restarted when that changes. */
async function listenOnService(server: Server, { services }: PodContext): Promise<RunningPod> {
  const service = services.find(({ address, port }) => isLoopback(address) && port >= firstUnprivilegedPort);
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => sockets.add(socket.on('close', () => sockets.delete(socket))));
  if (service) await once(server.listen(service.port, service.address), 'listening');
  return {
    async stop() {
      const closed = close(server);
      sockets.forEach((socket) => socket.destroy());
      await closed;
    },
  };
}

const annotated = z.object({ metadata: z.object({ annotations: z.record(z.string(), z.string()) }) });

const denyIfAsked: Validator = ({ object }) => {
  const message = annotated.safeParse(object).data?.metadata.annotations[denyAnnotation];
  return message === undefined ? undefined : { code: 403, reason: 'Forbidden', message };
};

/** A stand-in for a team's admission webhook. It serves every path, and reloads its mounted certificate. */
export const standInWebhookPod: PodRunner = {
  matches: runs(webhookImage),
  async start(context) {
    const { log, signal } = context;
    const server = createAdmissionServer(() => denyIfAsked, log);
    // A connection that was kept open would hide a certificate which the API server does not trust.
    server.maxRequestsPerSocket = 1;
    const load = (files: PodContext['files']): void =>
      server.setSecureContext({
        cert: files[`${certificateMount}/tls.crt`],
        key: files[`${certificateMount}/tls.key`],
      });
    async function keepReloading(): Promise<void> {
      while (!signal.aborted) {
        await context
          .readFiles()
          .then(load)
          .catch((error: unknown) => log.debug({ error: messageOf(error) }, 'kept the old certificate'));
        await sleepUnlessAborted(rereadMs, signal);
      }
    }
    load(context.files);
    const pod = await listenOnService(server, context);
    void keepReloading();
    return pod;
  },
};

/** A stand-in for Pawl's own pod: it passes its Service's connections on to the Pawl process. */
export const standInPawlPod: PodRunner = {
  matches: runs(pawlImage),
  start(context) {
    const port = context.services[0]?.targetPort ?? 0;
    const server = createServer((socket) => pipeline(socket, connect(port, loopback), socket, () => {}));
    return listenOnService(server, context);
  },
};
