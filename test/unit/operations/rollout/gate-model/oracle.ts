// The rules of the gate, judged by the content that clusters are given. It calls none of Pawl's code, and reads
// a record only as an operator would: for its state, and for which content it calls target and last good.
import {
  type Cluster,
  contentIn,
  contentOf,
  nameOf,
  type PolicyState,
  type Track,
  tracks,
  type World,
} from './world.js';

export class Violation extends Error {
  constructor(
    readonly rule: string,
    detail: string,
  ) {
    super(`${rule}: ${detail}`);
  }
}

const channelIn = (manifest) => manifest.metadata.labels['operator.kyma-project.io/channel'] ?? 'mandatory';
const trackIn = (manifest) => tracks.find(({ channel }) => channel === channelIn(manifest))!;
const majorOf = (content: string) => parseInt(content.split(' ')[1]);

/** What must happen before a content goes beyond the canaries. */
type Terms = Pick<PolicyState, 'manual' | 'soakMs'> | 'none';

class Memory {
  target?: string;
  /** The policy as the track's record last saw it. */
  policy?: PolicyState;
  terms = new Map<string, Terms>();
  /** What has been last good. */
  good = new Set<string>();
  /** What has halted or been rejected, and not been resumed since. */
  stopped = new Set<string>();
  /** What a person let pass without proof. */
  waived = new Set<string>();
  /** The clusters that the target's rollout has changed, and whether each has something to go back to. */
  changed = new Map<Cluster, boolean>();
  /** The record was lost, and no round has seen every cluster's Manifest since. */
  lost = false;
}

export class Oracle {
  private readonly memories = new Map(tracks.map((track) => [track, new Memory()]));
  private readonly everHealthy = new Set<string>();
  private readonly onCanarySince = new Map<string, number>();
  /** How often each rule had something to judge. */
  readonly judged: Record<string, number> = {};

  constructor(private readonly world: World) {}

  private of = (track: Track) => this.memories.get(track)!;

  require(holds: unknown, rule: string, detail: string) {
    this.judged[rule] = (this.judged[rule] ?? 0) + 1;
    if (!holds) throw new Violation(rule, detail);
  }

  private contentAt({ module }: Track, status, revision?: string) {
    const kept = status.releases.find((each) => (each.revision ?? each.version) === revision);
    return kept?.pin && contentOf(module, kept.version, kept.pin.source.ref, kept.template.spec.data);
  }

  private usersOf(track: Track) {
    const has = (manifest) => manifest && trackIn(manifest) === track;
    return this.world.clusters.filter(({ manifests }) => track.channel === 'mandatory' || has(manifests.app));
  }

  private wantersOf({ channel }: Track) {
    return this.world.clusters.filter(({ kyma }) => channel === 'mandatory' || kyma.spec.channel === channel);
  }

  observe() {
    for (const cluster of this.world.clusters)
      for (const [module, { content }] of Object.entries(cluster.runs)) {
        if (!this.world.isHealthy(cluster, module)) continue;
        this.everHealthy.add(content);
        if (cluster.canary && !this.onCanarySince.has(content))
          this.onCanarySince.set(content, this.world.now);
      }
  }

  /** A content is held to the easiest terms that were in force at any round of its rollout. */
  private noteTerms(memory: Memory, target: string, begun: boolean) {
    const { policy } = this.world;
    if (policy?.form === 'valid') memory.policy = policy;
    if (!policy && begun) memory.policy = undefined;
    if (policy?.form === 'invalid') return;
    const [before = memory.policy, now] = [memory.terms.get(target), memory.policy];
    if (!now || !before || before === 'none') memory.terms.set(target, 'none');
    else
      memory.terms.set(target, {
        manual: before.manual && now.manual,
        soakMs: Math.min(before.soakMs, now.soakMs),
      });
  }

  private whyUnproved(memory: Memory, content: string) {
    const terms = memory.terms.get(content);
    if (terms === 'none') return undefined;
    if (!terms) return 'no rollout of it has begun';
    if (terms.manual) return 'nobody approved it';
    const since = this.onCanarySince.get(content) ?? Infinity;
    return memory.waived.has(content) || this.world.now >= since + terms.soakMs
      ? undefined
      : 'no canary proved it';
  }

  recorded(track: Track) {
    const { world } = this;
    const [memory, { status }] = [this.of(track), world.records.get(track)];
    const [target, lastGood] = [status.target, status.lastGood].map((each) =>
      this.contentAt(track, status, each),
    );
    const line = `    ${nameOf(track)} is ${status.state}: ${status.target} = ${target}, last good ${status.lastGood} = ${lastGood}`;
    if (world.log.findLast((each) => each.startsWith(`    ${nameOf(track)} is`)) !== line)
      world.log.push(line);

    const begun = target !== memory.target;
    if (begun) memory.changed.clear();
    memory.target = target;
    if (target) this.noteTerms(memory, target, begun);
    if (status.state === 'Succeeded' && !world.policy) memory.policy = undefined;
    const siblings = tracks.filter(
      (each) => each !== track && world.records.has(each) && !this.of(each).lost,
    );
    const stoppedElsewhere =
      begun && !memory.lost && siblings.some((each) => this.of(each).stopped.has(target));
    if (target && target !== lastGood && (stoppedElsewhere || ['Halted', 'Aborted'].includes(status.state)))
      memory.stopped.add(target);

    const known = this.wantersOf(track).every(
      ({ runs, manifests }) => !runs[track.module] || manifests[track.module],
    );
    if (lastGood && (known || !memory.lost)) this.judgeLastGood(track, lastGood);
    if (known) memory.lost = false;
  }

  private judgeLastGood(track: Track, content: string) {
    const memory = this.of(track);
    const said = `${content} is the last good release of ${nameOf(track)}`;
    this.require(!memory.stopped.has(content), 'Last good is earned', `${said}, although it was stopped`);
    if (memory.good.has(content)) return;
    const users = this.usersOf(track)
      .map(
        ({ runs, manifests }) =>
          runs[track.module]?.content ??
          (manifests[track.module] && contentIn(track.module, manifests[track.module])),
      )
      .filter((runs) => !runs || majorOf(runs) <= majorOf(content));
    const earned = users.length === 0 || this.everHealthy.has(content) || memory.waived.has(content);
    // With no record to say otherwise, what the clusters run is all that a new one could be given.
    const inherited =
      users.includes(content) && (memory.lost || tracks.some((each) => this.of(each).good.has(content)));
    this.require(
      earned || inherited,
      'Last good is earned',
      `${said}, although no cluster was Ready with it`,
    );
    const why = users.length > 0 && !inherited && this.whyUnproved(memory, content);
    this.require(!why, 'Last good is earned', `${said}, although ${why}`);
    memory.good.add(content);
  }

  /** A Manifest has been written, and its cluster will get what it names. */
  written(cluster: Cluster, module: string, before) {
    const manifest = cluster.manifests[module];
    const [content, track] = [contentIn(module, manifest), trackIn(manifest)];
    const running = cluster.runs[module]?.content;
    if (content === running || (before && content === contentIn(module, before))) return;
    const memory = this.of(track);
    const said = `${cluster.name} is given ${content} from ${track.channel}`;
    this.world.log.push(`    ${said}`);
    const enters = !running || (before && trackIn(before) !== track);
    if (content === memory.target) memory.changed.set(cluster, !enters && memory.good.size > 0);

    if (this.world.frozen) {
      const isNew = !running && (module === 'app' || !cluster.kyma.status?.activeChannel);
      this.require(isNew, 'A freeze changes nothing', said);
    }
    // Until the runtimes have been heard, a rebuilt control plane cannot be told from a new one.
    if (
      memory.lost &&
      enters &&
      this.world.clusters.some(({ manifests }) => !manifests[module] || manifests[module] === manifest)
    ) {
      memory.good.add(content);
      return;
    }
    if (memory.stopped.size > 0) this.require(!memory.stopped.has(content), 'Stopped stays stopped', said);
    if (memory.good.has(content) || this.had.get(cluster)?.has(content))
      return this.noteHad(cluster, content);
    const state = this.world.records.get(track)?.status.state;
    this.require(state !== 'Paused', 'Stopped stays stopped', `${said} during a pause`);
    this.require(content === memory.target, 'Only in its wave', `${said}, which is not being rolled out`);
    const why = cluster.canary ? undefined : this.whyUnproved(memory, content);
    this.require(!why, 'Only in its wave', `${said}, although ${why}`);
    this.noteHad(cluster, content);
  }

  /** A rollback may return a cluster to what it had. */
  private readonly had = new Map<Cluster, Set<string>>();
  private noteHad(cluster: Cluster, content: string) {
    this.had.set(cluster, (this.had.get(cluster) ?? new Set<string>()).add(content));
  }

  ordered(track: Track, verb: string, before) {
    const memory = this.of(track);
    const { target } = memory;
    if (!target) return;
    if (verb === 'resume') memory.stopped.delete(target);
    if (verb === 'resume' && before.state === 'RolledBack') this.noteTerms(memory, target, false);
    if ((verb === 'abort' || verb === 'rollback') && before.previous !== before.target)
      memory.stopped.add(target);
    if (verb !== 'approve') return;
    const terms = memory.terms.get(target);
    if (before.awaiting === 'Proof') memory.waived.add(target);
    else if (typeof terms === 'object') memory.terms.set(target, { ...terms, manual: false });
  }

  retried(track: Track) {
    const memory = this.of(track);
    if (this.world.records.get(track)?.status.state === 'Halted') memory.stopped.delete(memory.target!);
  }

  /**
   * A record is about to be lost. That its target was stopped is still to be seen if one of its clusters runs
   * it and another does not. Nothing else in the fleet says what was stopped, or by which policy.
   */
  losing(track: Track, rebuilt: boolean) {
    const memory = this.of(track);
    const { module } = track;
    const users = this.usersOf(track).filter((each) => this.wantersOf(track).includes(each));
    const running = users.map(({ runs }) => runs[module]?.content);
    const { target = '' } = memory;
    const behind = running.some((each) =>
      each ? each !== target && majorOf(each) <= majorOf(target) : module === 'agent',
    );
    const given = users.some(
      (each) =>
        each.runs[module]?.content === target &&
        memory.changed.get(each) !== undefined &&
        (rebuilt || memory.changed.get(each) || module === 'agent'),
    );
    const offered = target.startsWith(`${module} ${this.world.offers.get(track)} `);
    memory.stopped = new Set(memory.stopped.has(target) && offered && given && behind ? [target] : []);
    memory.policy = undefined;
    memory.lost = true;
    // What the clusters had before is known only if one still runs it.
    if (!running.some((each) => each !== target && memory.good.has(each))) memory.changed.clear();
  }

  /** The clusters that a rollback of the track has to take back, and from what. */
  rollbackOf(track: Track) {
    const { target, changed } = this.of(track);
    const users = this.usersOf(track).filter((each) => this.wantersOf(track).includes(each));
    const clusters = users.filter((each) => changed.has(each) && each.runs[track.module]?.content === target);
    return { target, clusters, due: clusters.some((each) => changed.get(each)) };
  }
}
