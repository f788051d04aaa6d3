// A pool's settings as the Worker takes them. Gardener's CRD refuses an object with a field that it does not
// know, and a stored Shoot may have one, so each is picked by name.
import type { WorkerPool } from '../types.js';

const volumeFields = 'name type size encrypted';
const machineControllerFields = `machineDrainTimeout machineHealthTimeout machineCreationTimeout
  machinePreserveTimeout inPlaceUpdateTimeout disableHealthTimeout maxEvictRetries
  autoPreserveFailedMachineMax nodeConditions`;
const autoscalerFields = `scaleDownUtilizationThreshold scaleDownGpuUtilizationThreshold
  scaleDownUnneededTime scaleDownUnreadyTime maxNodeProvisionTime`;
const kubeletFields = `containerLogMaxFiles containerLogMaxSize cpuCFSQuota cpuManagerPolicy evictionHard
  evictionSoft evictionSoftGracePeriod evictionMinimumReclaim evictionMaxPodGracePeriod
  evictionPressureTransitionPeriod failSwapOn featureGates imageGCHighThresholdPercent
  imageGCLowThresholdPercent imageMaximumGCAge imageMinimumGCAge imagePullCredentialsVerificationPolicy
  kubeReserved maxParallelImagePulls maxPods memorySwap podPidsLimit preloadedImagesVerificationAllowlist
  protectKernelDefaults registryBurst registryPullQPS seccompDefault serializeImagePulls singleProcessOOMKill
  streamingConnectionIdleTimeout`;
const plainFields = `name minimum maximum zones annotations taints providerConfig kubeletDataVolumeName
  priority updateStrategy`;

function pick(
  source: object | undefined,
  fields: string,
  convert = (value: unknown): unknown => value,
): object | undefined {
  const names = fields.split(/\s+/);
  const entries = Object.entries(source ?? {}).filter(([name]) => names.includes(name));
  return source && Object.fromEntries(entries.map(([name, value]) => [name, convert(value)]));
}

export const poolSettingsOf = (pool: WorkerPool, shootKubelet: object | undefined): object => ({
  ...pick(pool, plainFields),
  // The image's providerConfig is for the operating system's extension.
  machineImage: pick(pool.machine.image, 'name version'),
  volume: pick(pool.volume, volumeFields),
  dataVolumes: pool.dataVolumes?.map((volume) => pick(volume, volumeFields)),
  machineControllerManager: pick(pool.machineControllerManager, machineControllerFields),
  // The thresholds are numbers in a Shoot and text in a Worker.
  clusterAutoscaler: pick(pool.clusterAutoscaler, autoscalerFields, String),
  kubeletConfig: pick(pool.kubernetes?.kubelet ?? shootKubelet, kubeletFields),
});
