import { createEventRecorder } from '../../activities/runner/events.js';
import type { PackageContext } from '../../activities/packages/context.js';
import { PackageImages } from '../../activities/packages/images.js';
import {
  createPackageActivities,
  createPackageHandler,
  createPackageWaits,
} from '../../activities/packages/index.js';
import { activitySignal } from '../../activities/runner/interceptor.js';
import { assertStillOwner } from '../../activities/runner/ownership.js';
import { OciClient } from '../../lib/oci/client.js';
import { watchPackages } from './watches.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import type { PackageFlags } from './flags.js';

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
    settings: {
      namespace,
      concurrency: flags['max-concurrent-package-establishers'],
      crossplaneVersion: flags['crossplane-version'],
      certificateLifetimeMs: flags['package-certificate-validity'],
    },
  };
  return {
    handlers: {
      provider: createPackageHandler(context, 'provider'),
      configuration: createPackageHandler(context, 'configuration'),
    },
    activities: createPackageActivities(context),
    waits: createPackageWaits(context),
  };
}

export const lead = ({
  flags,
  controlPlane: cluster,
  dispatcher,
  log,
  signal,
}: StarterEnvironment<PackageFlags>): Promise<void> =>
  watchPackages({ cluster, dispatcher, namespace: flags['package-namespace'], log, signal });
