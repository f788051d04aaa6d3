import { Counter, Gauge, type Registry } from 'prom-client';

export interface ListenerMetrics {
  /** Returns what to call with the status once the request has been answered. */
  opened(): (status: number) => void;
  failedVerification(path: string): void;
}

type Series = { name: string; help: string; labelNames: string[]; registers: Registry[] };

const server = { server_name: 'listener' };

export function createListenerMetrics(registry: Registry): ListenerMetrics {
  const series = (name: string, help: string, ...more: string[]): Series => ({
    name: `watcher_listener_${name}`,
    help,
    labelNames: ['server_name', ...more],
    registers: [registry],
  });
  const duration = new Gauge(series('request_duration', 'Seconds that the last request took'));
  const open = new Gauge(series('inflight_requests', 'Requests being handled'));
  const requests = new Counter(series('requests_total', 'Requests within the size limit'));
  const errors = new Counter(series('request_errors_total', 'Answers other than 200'));
  const oversized = new Counter(
    series('exceeding_size_limit_requests_total', 'Requests refused for their size'),
  );
  const unverified = new Counter(
    series('failed_verification_requests_total', 'v1 events that failed domain pinning', 'request_uri_label'),
  );
  for (const metric of [open, requests, errors, oversized]) metric.inc(server, 0);

  return {
    opened() {
      const stopTimer = duration.startTimer(server);
      open.inc(server);
      return (status) => {
        stopTimer();
        open.dec(server);
        (status === 413 ? oversized : requests).inc(server);
        if (status !== 200) errors.inc(server);
      };
    },
    failedVerification: (path) => unverified.inc({ ...server, request_uri_label: path }),
  };
}
