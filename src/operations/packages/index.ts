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
import { packageKinds, revisionKinds } from './rules/names.js';
import { OciClient } from '../../lib/oci/client.js';
import { watchPackages } from './watches.js';
import type { Feature } from '../../engine/definition.js';

export const packages: Feature = {
  name: 'packages',
  enabled: (flags) => flags['enable-packages'],
  requires: () => [...Object.values(packageKinds), ...Object.values(revisionKinds)],

  worker({ flags, controlPlane: cluster, log }) {
    const namespace = flags['package-namespace'];
    const defaultRegistry = flags['package-default-registry'];
    const context: PackageContext = {
      cluster,
      images: new PackageImages({
        client: new OciClient(),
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
    const sweepPeriodMs = flags['package-sweep-interval'];
    return {
      handlers: {
        provider: createPackageHandler(context, 'provider', sweepPeriodMs),
        configuration: createPackageHandler(context, 'configuration', sweepPeriodMs),
      },
      activities: createPackageActivities(context),
      waits: createPackageWaits(context),
    };
  },

  lead: ({ flags, controlPlane: cluster, dispatcher, log, signal }) =>
    watchPackages({ cluster, dispatcher, namespace: flags['package-namespace'], log, signal }),
};
