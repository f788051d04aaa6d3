import { createEventRecorder } from '../../activities/runner/events.js';
import type { PackageContext } from '../../activities/packages/context.js';
import { presenceOf } from '../../activities/packages/crossplane.js';
import { PackageImages } from '../../activities/packages/images.js';
import {
  createPackageActivities,
  createPackageHandler,
  createPackageWaits,
} from '../../activities/packages/index.js';
import { activitySignal } from '../../activities/runner/interceptor.js';
import { assertStillOwner } from '../../activities/runner/ownership.js';
import { OciClient } from '../../lib/oci/client.js';
import type { Presence } from './rules/serving.js';
import { watchPackages } from './watches.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { type PackageFlags, settingsOf } from './flags.js';

export function worker({ flags, controlPlane: cluster, log }: Environment<PackageFlags>): WorkerParts {
  const namespace = flags['package-namespace'];
  const defaultRegistry = flags['package-default-registry'];
  const context: PackageContext = {
    cluster,
    images: new PackageImages({
      client: new OciClient({ google: flags['enable-google-credentials'] }),
      cluster,
      namespace,
      defaultRegistry,
      signal: activitySignal,
    }),
    events: createEventRecorder(cluster, log, { reporter: 'pawl', noteLength: 1024 }),
    beforeWrites: assertStillOwner,
    settings: settingsOf(flags),
  };
  return {
    handlers: {
      provider: createPackageHandler(context, 'provider'),
      configuration: createPackageHandler(context, 'configuration'),
      function: createPackageHandler(context, 'function'),
    },
    activities: createPackageActivities(context),
    waits: createPackageWaits(context),
  };
}

export function lead(environment: StarterEnvironment<PackageFlags>): Promise<void> {
  const { flags, controlPlane: cluster, dispatcher, log, signal } = environment;
  const settings = settingsOf(flags);
  const findCrossplane = (): Promise<Presence> => presenceOf({ cluster, settings });
  return watchPackages({ cluster, dispatcher, namespace: settings.namespace, findCrossplane, log, signal });
}
