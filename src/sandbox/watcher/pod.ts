import { once } from 'node:events';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { Counter, Registry } from 'prom-client';
import { webhookName } from '../../operations/watcher/rules/names.js';
import { messageOf } from '../../lib/errors.js';
import { close } from '../host/listen.js';
import type { PodContext, PodRunner, RunningPod } from '../kubelet/types.js';
import { eventFor, isLoopback, report, type AdmissionRequest, type Credentials } from './report.js';

interface Counters {
  registry: Registry;
  admissions: Counter;
  reports: Counter;
  failures: Counter;
}

function createCounters(): Counters {
  const registry = new Registry();
  const counter = (name: string, help: string, labelNames: string[] = []): Counter =>
    new Counter({ name, help, labelNames, registers: [registry] });
  const failures = counter('watcher_failed_kcp_total', 'Events that were not delivered', ['error_reason']);
  failures.inc({ error_reason: 'not-delivered' }, 0);
  return {
    registry,
    admissions: counter('watcher_admission_request_total', 'Admission requests'),
    reports: counter('watcher_kcp_requests_total', 'Events sent to the control plane'),
    failures,
  };
}

const credentialsIn = (files: PodContext['files'], { env }: PodContext): Credentials => ({
  cert: files[env.TLS_CERT ?? ''],
  key: files[env.TLS_KEY ?? ''],
  ca: files[env.CA_CERT ?? ''],
});

function webhookServer(context: PodContext, counters: Counters): Server {
  const { KCP_ADDR: address, KCP_CONTRACT: contract } = context.env;
  const { cert, key, ca } = credentialsIn(context.files, context);
  if (!address || !contract || !cert || !key || !ca) {
    throw new Error('TLS_CERT, TLS_KEY, CA_CERT, KCP_ADDR and KCP_CONTRACT are required');
  }
  let { files } = context;

  const review = async (request: IncomingMessage): Promise<object> => {
    const { request: admission } = (await json(request)) as { request: AdmissionRequest };
    counters.admissions.inc();
    const event = eventFor(admission, contract);
    if (event) {
      counters.reports.inc();
      // A kubelet leaves the files of a Secret that was deleted.
      files = await context.readFiles().catch(() => files);
      const [, manager] = /^\/validate\/([^?]*)/.exec(request.url ?? '') ?? [];
      const url = new URL(`https://${address}/${contract}/${manager}/event`);
      await report(url, event, credentialsIn(files, context)).catch((error: unknown) => {
        counters.failures.inc({ error_reason: 'not-delivered' });
        context.log.warn({ error: messageOf(error) }, 'an event was not delivered');
      });
    }
    const response = { uid: admission.uid, allowed: true };
    return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
  };

  // Like the real image, it reads its server certificate only at start.
  return createTlsServer({ cert, key, minVersion: 'TLSv1.3' }, (request, response) => {
    review(request).then(
      (answer) => response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(answer)),
      () => response.writeHead(400).end(),
    );
  });
}

async function stop(server: Server): Promise<void> {
  const closed = close(server);
  // Requests under way are answered first, and each leaves an idle connection behind.
  const sweeping = setInterval(() => server.closeIdleConnections(), 20);
  const deadline = setTimeout(() => server.closeAllConnections(), 2000);
  await closed;
  clearInterval(sweeping);
  clearTimeout(deadline);
}

async function start(context: PodContext, counters: Counters): Promise<RunningPod> {
  const listen = async (server: Server, targetPort: string): Promise<void> => {
    const service = context.services.find((each) => each.targetPort === Number(targetPort));
    if (service && isLoopback(service.address))
      await once(server.listen(service.port, service.address), 'listening');
  };
  const webhook = webhookServer(context, counters);
  const metrics = createServer((_request, response) => {
    void counters.registry.metrics().then((text) => response.end(text));
  });
  await listen(webhook, context.env.WEBHOOK_PORT ?? '8443');
  // Its port is not one that the sandbox reserves, and events matter more than their count.
  await listen(metrics, context.env.METRICS_PORT ?? '2112').catch((error: unknown) =>
    context.log.warn({ error: messageOf(error) }, 'cannot serve metrics'),
  );
  return { stop: async () => void (await Promise.all([stop(webhook), stop(metrics)])) };
}

/**
 * A stand-in for the runtime watcher's image. The runtime's API server calls it on its Service's address,
 * and it reports with the mounted certificate. Its counters outlive restarts, so that none hides a failure.
 */
export function standInWatcherPod(): PodRunner {
  const byCluster = new Map<string, Counters>();
  return {
    matches: ({ metadata }) => metadata.name === webhookName,
    start(context) {
      const counters = byCluster.get(context.clusterName) ?? createCounters();
      byCluster.set(context.clusterName, counters);
      return start(context, counters);
    },
  };
}
