// What makes a module mandatory is held by a finalizer until every Kyma's own workflow has removed the module.
import {
  type CatalogEntry,
  isMandatorySource,
  isMeta,
  legacyModuleName,
  mandatoryModules,
} from '../../operations/kyma/rules/catalog.js';
import { entryDigest } from '../../operations/kyma/rules/inputs.js';
import { finalizers, kymaKinds, labels, managers } from '../../operations/kyma/rules/names.js';
import { hasFinalizer, idOf, isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef, Plan, WaitResult } from '../../engine/operation.js';
import { addFinalizers, removeFinalizers } from '../../lib/kube/edits.js';
import type { KymaDeps } from '../kyma/deps.js';
import { assertStillOwner } from '../runner/ownership.js';
import { done, pollUntil, waitingFor } from '../runner/waits.js';
import type { OperationHandler } from '../../engine/handler.js';

export interface MandatoryPlan extends Plan {
  protect?: boolean;
  /** The module whose source is being deleted. */
  withdraw?: string;
}

export interface MandatoryActivities {
  protectMandatoryModule(ref: ObjectRef): Promise<void>;
  releaseMandatoryModule(ref: ObjectRef): Promise<void>;
}

export interface MandatoryWaits {
  awaitMandatoryModuleGone(module: string): Promise<WaitResult>;
}

export function createMandatory({ controlPlane, store, settings, events }: KymaDeps): {
  handler: OperationHandler<CatalogEntry, MandatoryPlan>;
  activities: MandatoryActivities;
  waits: MandatoryWaits;
} {
  /** A release meta and a template may share a name. One that needs something done goes first. */
  async function read({ name, namespace }: ObjectRef): Promise<CatalogEntry | undefined> {
    const reads = [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate].map((kind) =>
      controlPlane.get<CatalogEntry>(idOf(kind, name, namespace)),
    );
    const sources = (await Promise.all(reads))
      .filter((source) => source !== undefined)
      .filter(isMandatorySource);
    return (
      sources.find((source) => isDeleting(source) === hasFinalizer(source, finalizers.mandatory)) ??
      sources[0]
    );
  }

  const editing =
    (reason: string, edit: typeof addFinalizers, whenDeleting: boolean) =>
    async (ref: ObjectRef): Promise<void> => {
      const [source] = await Promise.all([read(ref), assertStillOwner()]);
      if (!source || isDeleting(source) !== whenDeleting) return;
      await edit(controlPlane, source, [finalizers.mandatory], managers.lifecycle).catch(
        async (error: unknown) => {
          await events.warning(source, reason, error);
          throw error;
        },
      );
    };

  return {
    handler: {
      home: controlPlane,
      read,
      plan(_ref, source) {
        if (!source) return Promise.resolve({ operation: 'Withdraw', inputs: '' });
        const inputs = entryDigest(source);
        const held = hasFinalizer(source, finalizers.mandatory);
        const module = isMeta(source) ? source.metadata.name : legacyModuleName(source);
        return Promise.resolve(
          isDeleting(source)
            ? { operation: 'Withdraw', inputs, withdraw: held ? module : undefined }
            : { operation: 'Protect', inputs, protect: !held },
        );
      },
      // Neither kind has a status, so an Event is the only place for an error.
      async report(source, { plan, progress }) {
        if (plan?.withdraw && progress.error)
          await events.warning(source, 'DeletingMandatoryModuleManifestError', progress.error);
      },
    },

    activities: {
      protectMandatoryModule: editing('SettingMandatoryModuleTemplateFinalizerError', addFinalizers, false),
      releaseMandatoryModule: editing('DeletingMandatoryModuleManifestError', removeFinalizers, true),
    },

    waits: {
      awaitMandatoryModuleGone: (module) =>
        pollUntil(async () => {
          // With another source left, such as a newer version's template, the module stays as it is.
          if (!mandatoryModules(await store.catalog()).withdrawn.includes(module)) return done;
          const options = {
            namespace: settings.scope,
            labels: { [labels.mandatory]: 'true', [labels.moduleName]: module },
            metadataOnly: true,
          };
          const [first, ...more] = await controlPlane.list(kymaKinds.Manifest, options);
          if (!first) return done;
          return waitingFor(
            `waiting for ${more.length + 1} Kymas to remove it, such as ${first.metadata.labels?.[labels.kymaName]}`,
          );
        }),
    },
  };
}
