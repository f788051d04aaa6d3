import { type Container, parseImage } from '../../operations/kyma/rules/localize.js';
import { adaptedPodOf } from '../../operations/kyma/rules/render.js';
import { groupsOf } from '../../lib/groups.js';
import type { KubeObject } from '../../lib/kube/types.js';

export function containersOf(object: KubeObject): Container[] {
  const pod = adaptedPodOf(object);
  return [...(pod?.containers ?? []), ...(pod?.initContainers ?? [])];
}

/**
 * The images for a descriptor. An install replaces whatever has a listed image's name and tag, so one is left
 * out if that would change something: an image from another registry, or a variable like `redis:6379`.
 */
export function imagesIn(objects: KubeObject[]): string[] {
  const mentions = objects.flatMap(containersOf).flatMap(({ image, env }) =>
    [image, ...(env ?? []).map(({ value }) => value)].flatMap((text, index) => {
      const parsed = typeof text === 'string' && parseImage(text);
      return parsed ? { ...parsed, isImage: index === 0 || parsed.full === text } : [];
    }),
  );
  return groupsOf(mentions, ({ key }) => key)
    .filter((same) => same.every(({ full, isImage }) => isImage && full === same[0].full))
    .filter(([{ key, full }]) => /:/.test(key) || /@/.test(full))
    .map(([{ full }]) => full)
    .sort();
}
