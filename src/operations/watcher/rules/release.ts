// Treats the watcher's image, limits and objects as one versioned release, so that it can be rolled out.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { contentAnnotation } from '../../../lib/content-annotation.js';
import { digestOf } from '../../../lib/digest.js';
import { readRecord } from '../../../engine/annotations.js';
import { isKind, kinds } from '../../../lib/kube/objects.js';
import type { RuntimeSettings } from './settings.js';

/** On a Kyma: the release that its runtime was last given. */
export const watcherAnnotation = 'pawl.dev/watcher-release';

const deliveredSchema = z.object({
  version: z.string(),
  image: z.string(),
  limits: z.record(z.string(), z.string()),
  /** When it was first applied, in milliseconds. */
  since: z.number().optional(),
  /** Pawl had installed it but lost the record, and learned of it again from the runtime. */
  recovered: z.boolean().optional(),
});

export interface WatcherRelease extends z.infer<typeof deliveredSchema> {
  /** Absent if the release's objects are no longer known. */
  resources?: KubeObject[];
}

type Shape = Pick<RuntimeSettings, 'image' | 'limits' | 'resources'>;

const isSecret = (object: KubeObject): boolean => isKind(object, kinds.Secret);

/** Secrets are left out, because a release is stored in its rollout's record. */
export function watcherReleaseOf({ image, limits, resources: all }: Shape): WatcherRelease {
  const resources = all.filter((object) => !isSecret(object));
  const tag = /:([\w.-]+)(@.*)?$/.exec(image)?.[1] ?? 'latest';
  return { version: `${tag}+${digestOf([image, limits, resources], 8)}`, image, limits, resources };
}

export const withRelease = (settings: RuntimeSettings, release: WatcherRelease): RuntimeSettings => ({
  ...settings,
  image: release.image,
  limits: release.limits,
  resources: release.resources
    ? [...settings.resources.filter(isSecret), ...release.resources]
    : settings.resources,
});

export const deliveredWatcher = (kyma: KubeObject): WatcherRelease | undefined =>
  readRecord(kyma, watcherAnnotation, deliveredSchema);

export function deliveryText(kyma: KubeObject, release: WatcherRelease, now: number): string {
  const before = deliveredWatcher(kyma);
  const { version, image, limits, recovered } = release;
  return JSON.stringify(
    before?.version === version ? before : { version, image, limits, since: now, recovered },
  );
}

interface Container {
  image?: string;
  resources?: { limits?: Record<string, string> };
}

/** Infers a runtime's release from its Deployment, as the first of `known` that has the same image. */
export function watcherOn(deployment: KubeObject, known: WatcherRelease[]): WatcherRelease | undefined {
  const { template } = deployment.spec as { template?: { spec?: { containers?: Container[] } } };
  const { image, resources: { limits = {} } = {} } = template?.spec?.containers?.[0] ?? {};
  if (!image) return undefined;
  const release = known.find((each) => each.image === image) ?? {
    ...watcherReleaseOf({ image, limits, resources: [] }),
    resources: undefined,
  };
  return { ...release, recovered: !!deployment.metadata.annotations?.[contentAnnotation] || undefined };
}
