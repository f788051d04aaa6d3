import { digestOf } from '../../lib/digest.js';
import { PodProcess, type Placement } from './pod-process.js';
import { podNameLabel, type Activity, type Pod, type PodRunner } from './types.js';

/** A pod that nothing but its runner keeps from being ready. */
export interface Candidate {
  pod: Pod;
  runner: PodRunner;
  placement: Placement;
}

/** Pods with the same answer share their addresses. */
const instanceOf = ({ pod, runner }: Candidate): string =>
  (runner.playsEachMember && pod.metadata.labels?.[podNameLabel]) || '';

const inputsOf = (candidate: Candidate): string =>
  digestOf([
    instanceOf(candidate),
    candidate.pod.metadata.labels?.['pod-template-hash'] ??
      candidate.pod.metadata.labels?.['controller-revision-hash'] ??
      '',
    candidate.placement.services,
  ]);

/** The processes of one workload, one for each template. Of those that share addresses, only one runs. */
export class WorkloadProcesses {
  private byInputs = new Map<
    string,
    { process: PodProcess; instance: string; pods: Set<string | undefined> }
  >();
  private stopped = false;

  constructor(private readonly changed: () => void) {}

  /** Runs the first candidate that can run. A process ends with the last pod that it stood for. */
  async play(candidates: Candidate[]): Promise<void> {
    const podsOf = (inputs: string): (string | undefined)[] =>
      candidates.filter((each) => inputsOf(each) === inputs).map(({ pod }) => pod.metadata.uid);
    for (const [inputs, { process, pods }] of this.byInputs) {
      if (podsOf(inputs).some((uid) => pods.has(uid))) continue;
      await process.stop();
      this.byInputs.delete(inputs);
    }
    if (this.stopped) return;

    const before = this.byInputs;
    this.byInputs = new Map();
    for (const candidate of candidates) {
      const inputs = inputsOf(candidate);
      if (this.byInputs.has(inputs)) continue;
      const process =
        before.get(inputs)?.process ?? new PodProcess(candidate.runner, candidate.placement, this.changed);
      this.byInputs.set(inputs, { process, instance: instanceOf(candidate), pods: new Set(podsOf(inputs)) });
    }

    for (const instance of new Set(candidates.map(instanceOf))) {
      const [chosen, ...others] = [...this.byInputs.values()]
        .filter((each) => each.instance === instance && each.process.canRun)
        .map(({ process }) => process);
      for (const process of others) await process.halt();
      chosen?.run({ displaces: others.length > 0 });
    }
  }

  activityOf({ metadata }: Pod): Activity | undefined {
    return [...this.byInputs.values()].find(({ pods }) => pods.has(metadata.uid))?.process.activity;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([...this.byInputs.values()].map(({ process }) => process.stop()));
  }
}
