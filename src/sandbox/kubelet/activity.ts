// What a pod's containers would be doing, going by their images and the pod's annotations.
import { controllerOf } from '../../lib/kube/objects.js';
import { delayMsOf, isToldToCrash } from './pods.js';
import type { Activity, Container, Pod } from './types.js';

export interface Circumstances {
  /** Since the pod came to its node. */
  ageMs: number;
  workloadCrashes: boolean;
}

export interface Activities {
  init: Activity[];
  main: Activity[];
  changesInMs?: number;
}

/** The word is in the image's tag, or is its whole name. */
function imageSays({ image = '' }: Container, word: string): boolean {
  const [name, tag = ''] = image.slice(image.lastIndexOf('/') + 1).split(':');
  return name === word || tag.includes(word);
}

export const isSidecar = (container: Container): boolean => container.restartPolicy === 'Always';

/** Whether an init container lets the next container start. */
export const hasInitialized = (activity: Activity): boolean =>
  activity.is === 'ready' || (activity.is === 'exited' && activity.exitCode === 0);

export function activitiesOf(pod: Pod, { ageMs, workloadCrashes }: Circumstances): Activities {
  const { initContainers = [], containers, restartPolicy } = pod.spec;
  const crash: Activity = restartPolicy === 'Never' ? { is: 'exited', exitCode: 1 } : { is: 'crashing' };
  const success: Activity = { is: 'exited', exitCode: 0 };
  const blocked: Activity = { is: 'waiting', reason: 'PodInitializing' };
  const faultOf = (container: Container): Activity | undefined => {
    const message = `Back-off pulling image "${container.image}"`;
    if (imageSays(container, 'broken')) return { is: 'waiting', reason: 'ImagePullBackOff', message };
    if (imageSays(container, 'crashes')) return isSidecar(container) ? { is: 'crashing' } : crash;
    return imageSays(container, 'never-starts') ? { is: 'starting' } : undefined;
  };

  const init: Activity[] = [];
  for (const container of initContainers) {
    const own = faultOf(container) ?? (isSidecar(container) ? { is: 'ready' } : success);
    init.push(init.every(hasInitialized) ? own : blocked);
  }
  if (!init.every(hasInitialized)) return { init, main: containers.map(() => blocked) };

  const leftMs = delayMsOf(pod, 'readyAfter') - ageMs;
  const settled: Activity = controllerOf(pod)?.kind === 'Job' ? success : { is: 'ready' };
  const main = containers.map((container): Activity => {
    const fault = faultOf(container);
    if (fault?.is !== 'waiting' && (workloadCrashes || isToldToCrash(pod))) return crash;
    return fault ?? (leftMs > 0 ? { is: 'starting' } : settled);
  });
  return { init, main, changesInMs: leftMs > 0 ? leftMs : undefined };
}

/** The same containers once the pod is deleted: on their way out, or ended by the signal. */
export function whileDeleted({ init, main }: Activities, { exited }: { exited: boolean }): Activities {
  const stop = (activity: Activity): Activity => {
    if (activity.is === 'exited') return activity;
    if (exited) return { is: 'exited', exitCode: 143 };
    return activity.is === 'ready' ? { is: 'exiting' } : activity;
  };
  return { init: init.map(stop), main: main.map(stop) };
}
