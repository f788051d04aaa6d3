// What the server sends to the page. It imports nothing, because the page is checked without Node's types.

export interface Link {
  name: string;
  /** Its latest run in the Temporal UI. */
  url: string;
}

export interface Cluster extends Link {
  object: string;
  /** Its status, step, error and hold, on one line. */
  note: string;
  cause?: string;
}

export interface ClusterGroup {
  /** As in `pawl status`, or `Warning` for an idle cluster that is not well. */
  state: string;
  clusters: Cluster[];
}

export interface Failure {
  cause: string;
  errorClass: string;
  count: number;
  /** How many of them are on the map. */
  clusters: number;
  example?: string;
  step?: string;
  since?: string;
  /** The first few. */
  objects: Link[];
}

export interface FleetPicture {
  groups: ClusterGroup[];
  failures: Failure[];
  /** Causes that are too rare to be listed. */
  rarer: number;
  /** Why a kind other than Kyma is missing. */
  incomplete?: string;
}

export interface Version {
  version: string;
  /** Each links to its rollout. */
  channels: Link[];
  /** The clusters that run it, by object name. */
  objects: string[];
  /** Such as `2 Error, 1 pinned`. */
  note: string;
}

export interface ModulesPicture {
  modules: { name: string; versions: Version[] }[];
}

export interface Wave {
  name: string;
  total: number;
  ready: number;
  failed: number;
  updating: number;
  deferred: number;
  current: boolean;
  note: string;
}

export interface RolloutCard extends Link {
  state: string;
  target: string;
  message: string;
  waves: Wave[];
  /** The first few. */
  failed: (Link & { reason: string })[];
  nextAction?: string;
}

export interface RolloutsPicture {
  freeze?: string;
  notices: string[];
  active: RolloutCard[];
  idle: (Link & { target: string })[];
}

export interface Pictures {
  fleet: FleetPicture;
  modules: ModulesPicture;
  rollouts: RolloutsPicture;
}

export interface Reading<Picture> {
  /** Of the last read that succeeded. Both are absent until one has. */
  ageMs?: number;
  digest?: string;
  /** Left out if the page says that it has this digest. */
  picture?: Picture;
  /** Why the last read failed. */
  problem?: string;
  /** A read should have ended by now, and none has. */
  late: boolean;
}
