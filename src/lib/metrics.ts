// These return an existing metric if there is one, because a worker and a starter may share a registry.
import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export const gauge = (registry: Registry, name: string, help: string, labelNames: string[] = []): Gauge =>
  (registry.getSingleMetric(name) as Gauge | undefined) ??
  new Gauge({ name, help, labelNames, registers: [registry] });

export const counter = (registry: Registry, name: string, help: string, labelNames: string[] = []): Counter =>
  (registry.getSingleMetric(name) as Counter | undefined) ??
  new Counter({ name, help, labelNames, registers: [registry] });

export const histogram = (
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  buckets: number[],
): Histogram =>
  (registry.getSingleMetric(name) as Histogram | undefined) ??
  new Histogram({ name, help, labelNames, buckets, registers: [registry] });

/** Sorts labels by name as Go's client does, because scripts written for Lifecycle Manager rely on it. */
export const byName = (labels: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));

export type Sample = [labels: Record<string, string>, value: number];

/** Worked out at each scrape, so no series outlives its cause. Samples with the same labels add up. */
export const derivedGauge = (
  registry: Registry,
  name: string,
  help: string,
  labelNames: string[],
  samples: () => Sample[],
): Gauge =>
  new Gauge({
    ...{ name, help, labelNames, registers: [registry] },
    collect() {
      this.reset();
      for (const [labels, value] of samples()) this.inc(labels, value);
    },
  });
