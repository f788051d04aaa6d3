// These gauges are worked out from the objects at each scrape, so none can be stale or outlive its object.
import { Gauge, type Registry } from 'prom-client';
import { mandatoryModules } from '../rules/catalog.js';
import { labels } from '../rules/names.js';
import type { Kyma, Manifest, ModuleReleaseMeta, ModuleTemplate } from '../rules/types.js';
import { kymaLabelNames, kymaLabelsOf } from './labels.js';
import { byName } from '../../../lib/metrics.js';

export interface ObservedObjects {
  kymas(): Kyma[];
  mandatoryManifests(): Manifest[];
  releaseMetas(): ModuleReleaseMeta[];
  templates(): ModuleTemplate[];
}

interface Sample {
  labels: Record<string, string>;
  state: string | undefined;
}

const states = ['Ready', 'Processing', 'Error', 'Deleting', 'Warning'];

function* kymaSamples(fleet: ObservedObjects): Iterable<Sample> {
  for (const kyma of fleet.kymas()) {
    const { labels } = kymaLabelsOf(kyma);
    if (labels && kyma.status?.state) yield { labels, state: kyma.status.state };
  }
}

function* moduleSamples(fleet: ObservedObjects): Iterable<Sample> {
  for (const kyma of fleet.kymas()) {
    const { labels } = kymaLabelsOf(kyma);
    for (const { name, state } of kyma.status?.modules ?? []) {
      if (labels) yield { labels: { module_name: name, ...labels }, state };
    }
  }
}

const mandatorySamples = (fleet: ObservedObjects): Sample[] =>
  fleet.mandatoryManifests().map(({ metadata, status }) => ({
    labels: {
      module_name: metadata.labels?.[labels.moduleName] ?? '',
      kyma_name: metadata.labels?.[labels.kymaName] ?? '',
    },
    state: status?.state,
  }));

export function registerKymaStates(registry: Registry, fleet: ObservedObjects): void {
  const oneHot = (
    name: string,
    labelNames: string[],
    known: string[],
    samplesOf: (fleet: ObservedObjects) => Iterable<Sample>,
  ): Gauge =>
    new Gauge({
      name,
      help: 'Is 1 for the present state, 0 for the others',
      labelNames: [...labelNames, 'state'],
      registers: [registry],
      collect() {
        this.reset();
        for (const sample of samplesOf(fleet)) {
          for (const state of known)
            this.set(byName({ ...sample.labels, state }), Number(state === sample.state));
        }
      },
    });

  oneHot('lifecycle_mgr_kyma_state', kymaLabelNames, states, kymaSamples);
  oneHot(
    'lifecycle_mgr_module_state',
    ['module_name', ...kymaLabelNames],
    [...states, 'Unmanaged'],
    moduleSamples,
  );
  oneHot('lifecycle_mgr_mandatory_module_state', ['module_name', 'kyma_name'], states, mandatorySamples);
  new Gauge({
    name: 'lifecycle_mgr_mandatory_modules',
    help: 'Number of mandatory modules',
    registers: [registry],
    collect() {
      this.set(
        mandatoryModules({ metas: fleet.releaseMetas(), templates: fleet.templates() }).sources.length,
      );
    },
  });
}
