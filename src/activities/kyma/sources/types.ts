import type { LayerSource, ModuleTemplate } from '../../../operations/kyma/rules/types.js';
import type { KubeObject } from '../../../lib/kube/types.js';

/** What a Manifest needs from a module's OCM descriptor. */
export interface ModuleRelease {
  version: string;
  source: LayerSource;
  config?: LayerSource;
  localizedImages: string[];
}

/** Modules' content, from OCI registries. */
export interface ModuleSources {
  /** Pulls the descriptor. It is cached briefly, so that a mended tag is seen; `fresh` skips the cache. */
  describe(componentName: string, version: string, options?: { fresh?: boolean }): Promise<ModuleRelease>;
  /** Reads a legacy template's embedded descriptor. */
  describeLegacy(template: ModuleTemplate): ModuleRelease;
  /** The layer's objects in file order, lists flattened. They are shared with the cache: do not change them. */
  load(source: LayerSource): Promise<readonly KubeObject[]>;
}
