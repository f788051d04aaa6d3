// `pawl pin` keeps one module of one Kyma at its version. The pin is an annotation of the control plane's Kyma,
// which tenants cannot edit.
import { z } from 'zod';
import { parseRecord } from '../../../engine/annotations.js';
import type { Author } from '../../../engine/operation.js';
import type { KubeObject } from '../../../lib/kube/types.js';

const prefix = 'pin.pawl.dev/';

const pinSchema = z.object({
  /** The revision that was installed. It counts only if the module is installed anew. */
  version: z.string().optional(),
  since: z.string().optional(),
  by: z.string().optional(),
  reason: z.string().optional(),
});

export type ModulePin = z.infer<typeof pinSchema>;

export const pinKey = (module: string): string => prefix + module;

/** A pin that somebody garbled, or wrote by hand, still pins. */
export function modulePinOf({ metadata }: KubeObject, module: string): ModulePin | undefined {
  const text = metadata.annotations?.[pinKey(module)];
  return text === undefined ? undefined : (parseRecord(text, pinSchema) ?? {});
}

/** All of a Kyma's pins, in the order of their modules. */
export const modulePinsOn = (kyma: KubeObject): (ModulePin & { module: string })[] =>
  Object.keys(kyma.metadata.annotations ?? {})
    .filter((key) => key.startsWith(prefix))
    .map((key) => key.slice(prefix.length))
    .sort()
    .map((module) => ({ module, ...modulePinOf(kyma, module) }));

/** Kubernetes does not record who removes an annotation, so `pawl unpin` leaves this one in the same write. */
export const unpinKey = 'pawl.dev/last-unpin';

/** Empty if the pin was removed by hand. */
export function unpinnedBy(kyma: KubeObject, previous: KubeObject): Author {
  const [now, before] = [kyma, previous].map(({ metadata }) => metadata.annotations?.[unpinKey]);
  return (now !== before && parseRecord(now, pinSchema)) || {};
}

/** The only revision that a pinned module may be given. A pin undoes no upgrade that had begun before it. */
export function pinnedRevision(
  kyma: KubeObject,
  module: string,
  running: string | undefined,
): string | undefined {
  const pin = modulePinOf(kyma, module);
  return pin && (running || pin.version);
}

/** For operators, as in `pinned at 1.2.0 by ada: INC-7`. */
export const describePin = ({ version, by, reason }: ModulePin): string =>
  ['pinned', version && ` at ${version}`, by && ` by ${by}`, reason && `: ${reason}`]
    .filter(Boolean)
    .join('');
