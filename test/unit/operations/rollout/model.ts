import { annotationKeys } from '../../../../src/engine/annotations.js';
import { admissionKey } from '../../../../src/operations/rollout/rules/admission.js';
import { advance } from '../../../../src/operations/rollout/rules/advance.js';
import { measurementKey } from '../../../../src/operations/rollout/rules/checks/review.js';
import { follow } from '../../../../src/operations/rollout/rules/follow.js';
import { membersOf } from '../../../../src/operations/rollout/rules/members.js';
import { applicantOf, permit } from '../../../../src/operations/rollout/rules/permit.js';
import { defaultRule, parsePolicy } from '../../../../src/operations/rollout/rules/policy.js';
import { obey } from '../../../../src/operations/rollout/rules/record.js';
import { firstChecks } from '../../../../src/operations/rollout/rules/round.js';
import { contextOf, kymaOf, now as beginning, templateOf } from '../kyma/fixtures.js';
import { manifestAt, policyOf, recordOf, track } from './fixtures.js';

const unknown = { state: 'Error', conditions: [{ type: 'Modules', status: 'Unknown' }] };

const healthChecks = {
  Ready: {},
  Processing: { unready: { message: 'Deployment manager: 0 of 1 pods are ready' } },
  Error: {
    unready: { message: 'Deployment manager: ProgressDeadlineExceeded', troubled: true, failingSince: 0 },
  },
  Crashing: { unready: { message: 'Deployment manager: CrashLoopBackOff', troubled: true, failingSince: 1 } },
  NodeDown: { unready: { message: 'DaemonSet agent: node a is down', troubled: true, nodeDown: true } },
  ResourceError: { resourceError: 'Sample default is in state Error' },
};

/**
 * A fleet on paper: rounds are the real rules, and its clusters go wherever the real gate lets them. With a
 * `spec` of null there is no policy.
 */
export function fleetOf(size, spec = {}, { canaries = 2, settings = {}, template = {} } = {}) {
  const clusterAt = (index, canary) => ({
    name: `c${index}`,
    labels: canary ? { tier: 'canary' } : {},
    annotations: {},
    ...{ version: '1.0.0', workload: 'Ready', offline: false, held: false },
  });
  const clusters = Array.from({ length: size }, (_, index) => clusterAt(index, index < canaries));
  const policy = spec && policyOf(spec);
  const kyma = ({ name, labels, annotations, offline, held }) =>
    kymaOf(
      {},
      { name, labels, annotations: { ...annotations, ...(held && { [annotationKeys.hold]: '{}' }) } },
      offline ? unknown : undefined,
    );
  const manifest = ({ name, version, workload }) =>
    manifestAt(
      version,
      name,
      { Crashing: 'Processing', NodeDown: 'Processing', ResourceError: 'Ready' }[workload] ?? workload,
    );
  const byCluster = new Map(clusters.map((cluster) => [`kcp-system/${cluster.name}`, cluster]));

  const fleet = {
    clusters,
    now: beginning,
    offered: '1.0.0',
    frozen: false,
    status: undefined,
    /** The state that each version's workload ends up in. Default: Ready. */
    behaviour: {},
    /** What every check finds, and what each was asked about. */
    outcome: 'Passed',
    measured: [],
    predecessor: undefined,
    on: (version) => clusters.filter((cluster) => cluster.version === version).map(({ name }) => name),
    wait: (seconds) => (fleet.now = new Date(fleet.now.getTime() + seconds * 1000)),
    order: (verb) => (fleet.status = obey(fleet.status, { verb, by: 'ada', at: fleet.now.toISOString() })),

    addCanary() {
      const cluster = clusterAt(clusters.length, true);
      clusters.push(cluster);
      byCluster.set(`kcp-system/${cluster.name}`, cluster);
    },

    round() {
      const { now, frozen, offered } = fleet;
      const [kymas, manifests] = [clusters.map(kyma), clusters.map(manifest)];
      const news = { track, offered, at: now.toISOString(), stoppedElsewhere: [] };
      const status = follow(fleet.status, membersOf(track, kymas, manifests, fleet.status), news);
      const members = membersOf(track, kymas, manifests, status);
      const release = (version) => ({ version, template: templateOf('app', version, template) });
      const around = { ...contextOf([], undefined, settings), now, frozen };
      const situation = {
        ...around,
        track,
        members,
        release,
        predecessor: fleet.predecessor,
        measurements: new Map(),
        policy: (policy ? parsePolicy(policy) : defaultRule).policy,
      };
      let outcome = advance(status, situation);
      let wanted = firstChecks(members, outcome, 0);
      while (wanted.length > 0 || outcome.dueChecks?.length) {
        for (const { check, subject } of outcome.dueChecks ?? []) {
          fleet.measured.push(subject);
          const measurement = { outcome: fleet.outcome, message: 'as measured' };
          situation.measurements.set(measurementKey(subject.wave, check), measurement);
        }
        const names = new Set(wanted.map(({ cluster }) => cluster));
        for (const member of members.filter(({ cluster }) => names.has(cluster))) {
          const { healthCheck, workload } = byCluster.get(member.cluster);
          member.healthCheck = healthChecks[healthCheck ?? workload];
        }
        outcome = advance(status, situation);
        wanted = outcome.unverified ?? [];
      }
      fleet.status = outcome.status;
      for (const { member, admission } of outcome.admissions)
        byCluster.get(member.cluster).annotations[admissionKey(track.module)] = JSON.stringify(admission);
      return outcome;
    },

    reconcile() {
      const gate = {
        frozen: fleet.frozen,
        policies: policy ? [policy] : [],
        rollouts: [recordOf(fleet.status)],
        recorded: true,
      };
      for (const cluster of clusters.filter(({ offline, held, stuck }) => !offline && !held && !stuck)) {
        const applicant = applicantOf(kyma(cluster), manifest(cluster));
        const { revision: version } = permit(gate, { ...track, version: fleet.offered }, applicant);
        if (version !== cluster.version)
          Object.assign(cluster, { version, workload: fleet.behaviour[version] ?? 'Ready' });
      }
    },

    run(rounds = 10) {
      for (let count = 0; count < rounds; count++) {
        fleet.round();
        fleet.reconcile();
        fleet.wait(1);
      }
      return fleet.status;
    },

    release(version, behaviour = 'Ready', rounds = 10) {
      fleet.offered = version;
      fleet.behaviour[version] = behaviour;
      return fleet.run(rounds);
    },
  };
  fleet.round();
  fleet.wait(1);
  return fleet;
}
