// The fields in which the two managers may differ. Each line reads "<cluster> <object> <field>: <theirs> / <ours>".

/** docs/reference/compatibility.md lists these. */
const byDesign = [
  /\.metadata\.annotations\.pawl\.dev\/[\w-]+: undefined \//,
  /^skr ConfigMap kyma-system\/pawl-record /,
  /\.metadata\.managedFields\[/,
  /^kcp Manifest \S+ \.spec\.remote: false \/ true$/,
  /^kcp (Kyma|Watcher) \S+ \.status\.\S+[gG]eneration: undefined \//,
  /\.spec\.(isCA|channel|mandatory|requiresDowntime): (false|"") \/ undefined$/,
  /^skr PriorityClass skr-webhook-priority \.description:/,
  /^skr Secret kyma-system\/pull \.metadata\.labels\.\S+\/managed-by: undefined \/ "kyma"$/,
];

/** The two fleets have their own servers, keys and resource versions. */
const ofTheSetUp = [
  /^kcp (Deployment kcp-system\/klm-controller-manager|Secret kcp-system\/one) /,
  /^\w+ (ConfigMap kube-system\/|Service default\/kubernetes |ServiceCIDR )/,
  /\.repositoryContexts\[0\]\.baseUrl:/,
  /^skr Deployment kyma-system\/skr-webhook \S+(pod-restart-trigger|\[Progressing\]\.message):/,
];

export const knownDifferences = [...byDesign, ...ofTheSetUp];
