import { digestOf } from '../../lib/digest.js';
import { PodProcess, type Placement } from './pod-process.js';
import type { Activity, Pod, PodRunner } from './types.js';

/** A pod that nothing but its runner keeps from being ready. */
export interface Candidate {
  pod: Pod;
  runner: PodRunner;
  placement: Placement;
}

const inputsOf = ({ pod: { metadata }, placement }: Candidate): string =>
  digestOf([
    metadata.labels?.['pod-template-hash'] ?? metadata.labels?.['controller-revision-hash'] ?? '',
    placement.services,
  ]);

/** The processes of one workload, one for each template. They share its addresses, so only one runs. */
export class WorkloadProcesses {
  private byInputs = new Map<string, { process: PodProcess; pods: Set<string | undefined> }>();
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
      this.byInputs.set(inputs, { process, pods: new Set(podsOf(inputs)) });
    }

    const processes = [...this.byInputs.values()].map(({ process }) => process);
    const [chosen, ...others] = processes.filter(({ canRun }) => canRun);
    for (const process of others) await process.halt();
    chosen?.run({ displaces: others.length > 0 });
  }

  activityOf({ metadata }: Pod): Activity | undefined {
    return [...this.byInputs.values()].find(({ pods }) => pods.has(metadata.uid))?.process.activity;
  }

  async stop(): Promise<void> {
    this.stopped = true;
    await Promise.all([...this.byInputs.values()].map(({ process }) => process.stop()));
  }
}
