// The feature gates of Kubernetes' servers, as their metric `kubernetes_feature_enabled` lists them.

/** Alpha and beta gates are `free`. Stable and deprecated ones are mostly locked, so they keep their default. */
export type GateState = 'free' | 'on' | 'off';
type Gates = Partial<Record<GateState, string>>;

const common: Gates = {
  free: `
    APIResponseCompression APIServerIdentity APIServingWithRoutine AllowParsingUserUIDFromCertAuth
    AllowUnsafeMalformedObjectDeletion CBORServingAndStorage CPUManagerPolicyAlphaOptions
    CPUManagerPolicyBetaOptions CSIVolumeHealth ClientsAllowCBOR ClientsPreferCBOR
    CloudControllerManagerWebhook ClusterTrustBundle ClusterTrustBundleProjection ComponentFlagz
    ComponentStatusz ConcurrentWatchObjectDecode ContainerCheckpoint ContainerStopSignals ContextualLogging
    CoordinatedLeaderElection CrossNamespaceVolumeDataSource CustomCPUCFSQuotaPeriod DRAAdminAccess
    DRADeviceTaints DRAPartitionableDevices DRAPrioritizedList DRAResourceClaimDeviceStatus
    DeclarativeValidation DeclarativeValidationTakeover DeploymentReplicaSetTerminatingReplicas
    DisableCPUQuotaWithExclusiveCPUs EventedPLEG ExternalServiceAccountTokenSigner GracefulNodeShutdown
    GracefulNodeShutdownBasedOnPodPriority HPAConfigurableTolerance HPAScaleToZero ImageMaximumGCAge
    ImageVolume InOrderInformers InPlacePodVerticalScaling InPlacePodVerticalScalingExclusiveCPUs
    InTreePluginPortworxUnregister InformerResourceVersion JobManagedBy KubeletCrashLoopBackOffMax
    KubeletEnsureSecretPulledImages KubeletFineGrainedAuthz KubeletInUserNamespace KubeletPSI
    KubeletPodResourcesDynamicResources KubeletPodResourcesGet KubeletSeparateDiskGC
    KubeletServiceAccountTokenForCredentialProviders ListFromCacheSnapshot
    LocalStorageCapacityIsolationFSQuotaMonitoring LoggingAlphaOptions LoggingBetaOptions
    MatchLabelKeysInPodTopologySpread MaxUnavailableStatefulSet MemoryQoS MutableCSINodeAllocatableCount
    MutatingAdmissionPolicy NodeLogQuery OpenAPIEnums PodAndContainerStatsFromCRI PodDeletionCost
    PodLevelResources PodLogsQuerySplitStreams PodObservedGenerationTracking
    PodReadyToStartContainersCondition PodTopologyLabelsAdmission PortForwardWebsockets
    PreferSameTrafficDistribution ProcMountType QOSReserved ReduceDefaultCrashLoopBackOffDecay
    ReloadKubeletServerCertificateFile RemoteRequestHeaderUID ResourceHealthStatus
    RotateKubeletServerCertificate RuntimeClassInImageCriApi SELinuxChangePolicy SELinuxMount
    SELinuxMountReadWriteOncePod SchedulerAsyncPreemption SchedulerPopFromBackoffQ
    ServiceAccountNodeAudienceRestriction StorageCapacityScoring StorageVersionAPI StorageVersionHash
    StorageVersionMigrator StrictIPCIDRValidation SupplementalGroupsPolicy SystemdWatchdog
    TopologyManagerPolicyAlphaOptions TopologyManagerPolicyBetaOptions TranslateStreamCloseWebsocketRequests
    UnauthenticatedHTTP2DOSMitigation UnknownVersionInteroperabilityProxy UserNamespacesPodSecurityStandards
    UserNamespacesSupport WatchCacheInitializationPostStartHook WatchList WatchListClient
    WindowsCPUAndMemoryAffinity WindowsGracefulNodeShutdown`,
  on: `
    AggregatedDiscoveryRemoveBetaType AnyVolumeDataSource BtreeWatchCache CPUManagerPolicyOptions
    CRDValidationRatcheting CSIMigrationPortworx ComponentSLIs CronJobsScheduledAnnotation
    CustomResourceFieldSelectors DisableNodeKubeProxyVersion ExecProbeTimeout HonorPVReclaimPolicy
    JobBackoffLimitPerIndex JobSuccessPolicy LoadBalancerIPMode LogarithmicScaleDown
    MatchLabelKeysInPodAffinity MemoryManager MultiCIDRServiceAllocator NFTablesProxyMode
    NodeInclusionPolicyInPodTopologySpread PodIndexLabel PodSchedulingReadiness RecursiveReadOnlyMounts
    RetryGenerateName ServiceAccountTokenJTI ServiceAccountTokenNodeBinding
    ServiceAccountTokenNodeBindingValidation ServiceAccountTokenPodNodeInfo ServiceTrafficDistribution
    SidecarContainers SizeMemoryBackedVolumes StatefulSetAutoDeletePVC StorageNamespaceIndex
    StrictCostEnforcementForVAP StrictCostEnforcementForWebhooks StructuredAuthorizationConfiguration
    TopologyAwareHints TopologyManagerPolicyOptions`,
  off: `
    AllowDNSOnlyNodeCSR AllowInsecureKubeletCertificateSigningRequests
    AllowOverwriteTerminationGracePeriodSeconds AllowServiceLBStatusOnNonLB GitRepoVolumeDriver
    InPlacePodVerticalScalingAllocatedStatus KMSv1 KubeletRegistrationGetOnExistsOnly SeparateCacheWatchRPC
    WatchFromStorageWithoutResourceVersion WindowsHostNetwork`,
};

const only133: Gates = {
  free: `
    APIServerTracing AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors
    ConsistentListFromCache DisableAllocatorDualWrite DynamicResourceAllocation JobPodReplacementPolicy
    KubeletCgroupDriverFromCRI KubeletTracing NodeSwap OrderedNamespaceDeletion PodLifecycleSleepAction
    PodLifecycleSleepActionAllowZero RecoverVolumeExpansionFailure RelaxedDNSSearchValidation
    RelaxedEnvironmentVariableValidation ResilientWatchCacheInitialization SchedulerQueueingHints
    SeparateTaintEvictionController StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf
    StructuredAuthenticationConfiguration VolumeAttributesClass WinDSR WinOverlay`,
  on: `
    DevicePluginCDIDevices ElasticIndexedJob PodDisruptionConditions StatefulSetStartOrdinal`,
  off: `
    LegacySidecarContainers`,
};

const only134: Gates = {
  free: `
    ClearingNominatedNodeNameAfterBinding ContainerRestartRules DRAConsumableCapacity
    DRADeviceBindingConditions DRAExtendedResource DRASchedulerFilterTimeout DetectCacheInconsistency
    EnvFiles HostnameOverride InPlacePodVerticalScalingExclusiveMemory
    MatchLabelKeysInPodTopologySpreadSelectorMerge NominatedNodeNameForExpectation PodCertificateRequest
    PreventStaticPodAPIReferences RelaxedServiceNameValidation SchedulerAsyncAPICalls
    SizeBasedListCostEstimate StatefulSetSemanticRevisionComparison
    StructuredAuthenticationConfigurationEgressSelector TokenRequestServiceAccountUIDValidation`,
  on: `
    APIServerTracing AnonymousAuthConfigurableEndpoints AuthorizeNodeWithSelectors AuthorizeWithSelectors
    ConsistentListFromCache DisableAllocatorDualWrite DynamicResourceAllocation JobPodReplacementPolicy
    KubeletCgroupDriverFromCRI KubeletPodResourcesListUseActivePods KubeletTracing NodeSwap
    OrderedNamespaceDeletion PodLifecycleSleepAction PodLifecycleSleepActionAllowZero
    ProbeHostPodSecurityStandards RecoverVolumeExpansionFailure RelaxedDNSSearchValidation
    RelaxedEnvironmentVariableValidation ResilientWatchCacheInitialization SchedulerQueueingHints
    SeparateTaintEvictionController StreamingCollectionEncodingToJSON StreamingCollectionEncodingToProtobuf
    StructuredAuthenticationConfiguration VolumeAttributesClass WinDSR WinOverlay`,
};

const statesOf = (...lists: Gates[]): Map<string, GateState> =>
  new Map(
    lists.flatMap(Object.entries).flatMap(([state, names]: [string, string]) =>
      names
        .trim()
        .split(/\s+/)
        .map((name) => [name, state as GateState] as const),
    ),
  );

export const knownGates: Record<string, Map<string, GateState> | undefined> = {
  '1.33': statesOf(common, only133),
  '1.34': statesOf(common, only134),
};
