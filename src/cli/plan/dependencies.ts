// A worker's clients and settings, set up in the CLI's own process so that no manifest enters a history.
import { pino } from 'pino';
import { Registry } from 'prom-client';
import type { KymaDeps } from '../../activities/kyma/deps.js';
import { Parts } from '../../activities/kyma/parts.js';
import { KymaStore } from '../../activities/kyma/store.js';
import type { ModuleSources } from '../../activities/kyma/sources/types.js';
import type { Catalog } from '../../operations/kyma/rules/catalog.js';
import { repositoryOf } from '../../operations/kyma/rules/descriptor.js';
import type { Manifest, ModuleTemplate } from '../../operations/kyma/rules/types.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';
import { kymaDepsOf } from '../../operations/kyma/deps.js';
import { createModuleSources } from '../../operations/kyma/module-sources.js';
import type { KubeClient } from '../../lib/kube/types.js';
import type { Flags } from '../../process/flags/index.js';

export interface PlanDependencies {
  deps: KymaDeps;
  parts: Parts;
  /** Does what many clusters need only once. A failure is kept too, so that they do not each wait for it. */
  once<T>(key: unknown[], load: () => Promise<T>): Promise<T>;
  /** Unless a flag names the registry, it is the one that this Manifest came from. */
  sourcesLike(manifest: Manifest | undefined): Promise<ModuleSources>;
}

export async function planDependencies(controlPlane: KubeClient, given: Flags): Promise<PlanDependencies> {
  const flags = { ...given, 'enable-kcp-watcher': false };
  const log = pino({ enabled: false });
  const environment = { flags, controlPlane, clientOptions: {}, log, metrics: new Registry() };
  const deps = await kymaDepsOf(environment);
  const results = new Map<string, Promise<unknown>>();

  function once<T>(key: unknown[], load: () => Promise<T>): Promise<T> {
    const text = JSON.stringify(key);
    if (!results.has(text)) results.set(text, load());
    return results.get(text) as Promise<T>;
  }

  const sourcesAt = (repo: string): Promise<ModuleSources> => {
    const registry = { 'oci-registry-host': repo, 'modules-repository-subpath': '' };
    return once(['registry', repo], () =>
      createModuleSources({ ...environment, flags: { ...flags, ...registry } }),
    );
  };

  async function sourcesLike(manifest: Manifest | undefined): Promise<ModuleSources> {
    const named = flags['oci-registry-host'] || flags['oci-registry-cred-secret'];
    const repo = named ? undefined : manifest?.spec.install.source.repo;
    const sources = repo ? await sourcesAt(repo) : deps.sources;
    return {
      describe: (name, version) =>
        once(['descriptor', repo, name, version], () => sources.describe(name, version)),
      describeLegacy: (template) => sources.describeLegacy(template),
      load: (source) =>
        once(['layer', repositoryOf(source), source.ref, source.type, source.credSecretSelector], () =>
          sources.load(source),
        ),
    };
  }

  return { deps, parts: new Parts(deps), once, sourcesLike };
}

/** The control plane as it would be with another catalog and gate. By default the gate lets everything through. */
export class ProposedStore extends KymaStore {
  constructor(
    { controlPlane, settings }: KymaDeps,
    private readonly proposed: Catalog,
    private readonly proposedGate: Gate = { frozen: false, policies: [], rollouts: [] },
  ) {
    super(controlPlane, settings);
  }

  override catalog(): Promise<Catalog> {
    return Promise.resolve(this.proposed);
  }

  override gate(): Promise<Gate> {
    return Promise.resolve(this.proposedGate);
  }

  override async template(id: { name: string; namespace: string }): Promise<ModuleTemplate> {
    const found = this.proposed.templates.find(
      ({ metadata }) => metadata.name === id.name && metadata.namespace === id.namespace,
    );
    return found ?? super.template(id);
  }
}
