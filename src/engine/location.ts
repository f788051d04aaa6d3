import type { Kind, KubeObject, ListOptions } from '../lib/kube/types.js';

/** Where the control plane keeps the objects of one kind, and what `pawl status` shows of them. */
export interface ResourceLocation {
  /** An object is looked for in this order. */
  kinds: Kind[];
  /** Narrows the list, for a kind that has many other objects. */
  list?: ListOptions;
  /** Listed instead of all namespaces when the user has no right to that. */
  namespace?: string;
  /** For a kind whose operation and stored object are named differently: each name from the other. */
  names?: { shown(stored: string): string; stored(shown: string): string };
  /**
   * Its feature can be off, and then nobody needs the right to list it. A user without that right is shown the
   * other kinds without a complaint, unless they name this one or, with `unless-swept`, a sweep shows it is on.
   */
  optional?: true | 'unless-swept';
  /** Whether an object is Pawl's depends on flags that the CLI does not have, such as the seed's name. */
  shared?: boolean;
  /** Whether Pawl looks after this object. Default: it does. */
  includes?(object: KubeObject): boolean;
  /** Whether its owner asked for it to be left alone. */
  skipped?(object: KubeObject): boolean;
  /** Its status in a word, if that is not a `state` field. */
  status?(object: KubeObject): string | undefined;
  /** What its status says of the objects that it has adopted or kept. */
  objectsNote?(object: KubeObject): string | undefined;
  watcherSilentSince?(object: KubeObject): string | undefined;
}
