// What the model's control plane, registry and runtimes hold.
import type { ModulePlan } from '../../../../../src/operations/kyma/rules/plan.js';
import type { Kyma, Manifest, ModuleTemplate } from '../../../../../src/operations/kyma/rules/types.js';
import type { Outcome } from '../../../../../src/operations/rollout/rules/round.js';
import type { Rollout } from '../../../../../src/operations/rollout/rules/types.js';
import { contextOf, kymaOf, metaOf, templateOf } from '../../kyma/fixtures.js';

export const namespace = 'kcp-system';
export const tracks = [
  { namespace, module: 'app', channel: 'regular' },
  { namespace, module: 'app', channel: 'fast' },
  { namespace, module: 'agent', channel: 'mandatory' },
];
export type Track = (typeof tracks)[number];
export const nameOf = ({ module, channel }: Track) => `${module}/${channel}`;

export type Quality = 'good' | 'slow' | 'broken';
export const slowStartMs = 120_000;

export const settings = { ...contextOf([]).settings, failAfterMs: 20_000, syncNamespace: 'kyma-system' };

/** All that a cluster gets of a release: its version, its layer and its default CR. */
export const contentOf = (module: string, version: string, layer: string, data) =>
  `${module} ${version} (layer ${parseInt(layer.slice(-8), 16)}, data ${data.spec.setting})`;

export const contentIn = (module: string, { spec }) =>
  contentOf(module, spec.version, spec.install.source.ref, spec.resource);

export const dataOf = (setting: number) => ({
  ...{ apiVersion: 'example.com/v1', kind: 'Sample' },
  metadata: { name: 'default', namespace: settings.syncNamespace },
  spec: { setting },
});

export interface PolicyState {
  form: 'valid' | 'invalid' | 'misspelled';
  manual: boolean;
  soakMs: number;
  maxConcurrent: number;
}

export interface Cluster {
  name: string;
  canary: boolean;
  kyma: Kyma;
  manifests: Record<string, Manifest>;
  /** The runtime's side. */
  runs: Record<string, { content: string; quality: Quality; since: number }>;
  record: { data: Record<string, string> };
  offline?: boolean;
  /** What is left of its Kyma's run. */
  run?: { next: 'write' | 'apply'; plans: ModulePlan[] };
}

export class World {
  now = Date.parse('2030-01-07T12:00:00Z');
  frozen = false;
  policy?: PolicyState;
  clusters: Cluster[] = [];
  /** The rest are by track, by tag, by layer and by name. */
  offers = new Map<Track, string>();
  records = new Map<Track, Rollout>();
  unwritten = new Map<Track, Outcome['admissions']>();
  tags = new Map<string, string>();
  qualities = new Map<string, Quality>();
  templates = new Map<string, ModuleTemplate>();
  log: string[] = [];
  lastVersion = 0;
  /** A runtime does not record a template's data, so a world has either edits of that or rebuilds. */
  rebuilds = false;
  private serial = 0;

  unique = () => String(++this.serial);

  push(module: string, version: string, quality: Quality) {
    const layer = `sha256:${(this.qualities.size + 1).toString(16).padStart(64, '0')}`;
    this.qualities.set(layer, quality);
    this.tags.set(`example.com/${module}:${version}`, layer);
  }

  createTemplate(module: string, version: string) {
    const spec = { data: dataOf(0), mandatory: module === 'agent' || undefined };
    this.templates.set(`${module}-${version}`, templateOf(module, version, spec, { uid: this.unique() }));
  }

  release(track: Track, quality: Quality) {
    const version = `${++this.lastVersion}.0.0`;
    this.push(track.module, version, quality);
    this.createTemplate(track.module, version);
    this.offers.set(track, version);
    return version;
  }

  join(canary: boolean, channel: string) {
    const name = `${canary ? 'canary' : 'other'}-${this.clusters.length}`;
    const labels = canary ? { tier: 'canary' } : {};
    const metadata = { name, uid: name, labels, annotations: {}, resourceVersion: this.unique() };
    const kyma = kymaOf({ channel, modules: [{ name: 'app' }] }, metadata);
    this.clusters.push({ name, canary, kyma, manifests: {}, runs: {}, record: { data: {} } });
    return name;
  }

  editKyma(cluster: Cluster, edit: (kyma) => unknown) {
    cluster.kyma = structuredClone(cluster.kyma);
    edit(cluster.kyma);
    cluster.kyma.metadata.resourceVersion = this.unique();
  }

  isHealthy({ runs }: Cluster, module: string) {
    const { quality, since } = runs[module] ?? {};
    return quality === 'good' || (quality === 'slow' && this.now >= since + slowStartMs);
  }

  catalog() {
    const [regular, fast, version] = tracks.map((track) => this.offers.get(track));
    const metas = [metaOf('app', { regular, ...(fast && { fast }) })];
    if (version) metas.push(metaOf('agent', undefined, { mandatory: { version } }));
    return { metas, templates: [...this.templates.values()] };
  }
}
