import { z } from 'zod';
import { configurationProblem } from '../../codes.js';
import { mounted } from '../pod.js';
import { checked, type Settings } from './documents.js';

/** The plugins that Gardener does not let a shoot turn off. */
const required = [
  'MutatingAdmissionWebhook',
  'NamespaceLifecycle',
  'NodeRestriction',
  'PodSecurity',
  'Priority',
  'StorageObjectInUseProtection',
  'ValidatingAdmissionWebhook',
];

const optional = [
  'AlwaysAdmit',
  'AlwaysPullImages',
  'CertificateApproval',
  'CertificateSigning',
  'CertificateSubjectRestriction',
  'ClusterTrustBundleAttest',
  'DefaultIngressClass',
  'DefaultStorageClass',
  'DefaultTolerationSeconds',
  'DenyServiceExternalIPs',
  'EventRateLimit',
  'ExtendedResourceToleration',
  'LimitPodHardAntiAffinityTopology',
  'LimitRanger',
  'MutatingAdmissionPolicy',
  'NamespaceAutoProvision',
  'NamespaceExists',
  'OwnerReferencesPermissionEnforcement',
  'PersistentVolumeClaimResize',
  'PodNodeSelector',
  'PodTolerationRestriction',
  'PodTopologyLabels',
  'ResourceQuota',
  'RuntimeClass',
  'ServiceAccount',
  'TaintNodesByCondition',
  'ValidatingAdmissionPolicy',
];

const refusals = new Map([
  ['AlwaysDeny', 'would refuse every write'],
  ['ImagePolicyWebhook', 'needs a file in the seed'],
]);

const texts = z.array(z.string()).optional();
const typed = { apiVersion: z.string(), kind: z.string() };
const level = z.enum(['privileged', 'baseline', 'restricted']).optional();
const levelVersion = z
  .string()
  .regex(/^(latest|v1\.\d+)$/)
  .optional();
const tolerations = z
  .array(
    z
      .strictObject({
        key: z.string(),
        operator: z.string(),
        value: z.string(),
        effect: z.string(),
        tolerationSeconds: z.int(),
      })
      .partial(),
  )
  .optional();

/** The other plugins take no configuration, or only one that names a kubeconfig's file. */
const configurations: Record<string, z.ZodType | undefined> = {
  PodSecurity: z.strictObject({
    ...typed,
    defaults: z
      .strictObject({
        ...{ enforce: level, audit: level, warn: level },
        ...{ 'enforce-version': levelVersion, 'audit-version': levelVersion, 'warn-version': levelVersion },
      })
      .optional(),
    exemptions: z.strictObject({ usernames: texts, runtimeClasses: texts, namespaces: texts }).optional(),
  }),
  PodNodeSelector: z.strictObject({ podNodeSelectorPluginConfig: z.record(z.string(), z.string()) }),
  PodTolerationRestriction: z.strictObject({ ...typed, default: tolerations, whitelist: tolerations }),
  EventRateLimit: z.strictObject({
    ...typed,
    limits: z
      .array(
        z.strictObject({
          type: z.enum(['Server', 'Namespace', 'User', 'SourceAndObject']),
          qps: z.int().positive(),
          burst: z.int().positive(),
          cacheSize: z.int().nonnegative().optional(),
        }),
      )
      .min(1),
  }),
  ResourceQuota: z.strictObject({
    ...typed,
    limitedResources: z.array(
      z.strictObject({
        apiGroup: z.string().optional(),
        resource: z.string(),
        matchContains: texts,
        matchScopes: z
          .array(z.strictObject({ scopeName: z.string(), operator: z.string(), values: texts }))
          .optional(),
      }),
    ),
  }),
};

export const admissionPlugin = z.object({
  name: z.string(),
  disabled: z.boolean().optional(),
  config: z.unknown().optional(),
});
type Plugin = z.infer<typeof admissionPlugin>;

function problemOf({ name, disabled, config }: Plugin): string | undefined {
  if (refusals.has(name)) return disabled ? undefined : refusals.get(name);
  if (![...required, ...optional].includes(name)) return 'is not an admission plugin that Pawl knows';
  if (disabled && required.includes(name)) return 'cannot be disabled';
  if (config !== undefined && disabled) return 'is disabled, so it takes no config';
  if (config !== undefined && !configurations[name]) return 'takes no config';
  return name === 'EventRateLimit' && !disabled && !config ? 'needs a config' : undefined;
}

/** `always` are the plugins that the API server has without these settings. */
export function admissionSettings(plugins: Plugin[], always: string[]): Settings {
  for (const plugin of plugins) {
    const problem = problemOf(plugin);
    if (problem) throw configurationProblem(`kubeAPIServer.admissionPlugins: ${plugin.name} ${problem}`);
  }
  const on = plugins.filter(({ disabled }) => !disabled).map(({ name }) => name);
  const off = plugins.filter(({ disabled }) => disabled).map(({ name }) => name);
  const configured = plugins.flatMap(({ name, config }) => {
    const schema = config === undefined ? undefined : configurations[name];
    return schema ? { name, configuration: checked(schema, config, `the config of ${name}`) } : [];
  });
  const file = {
    apiVersion: 'apiserver.config.k8s.io/v1',
    kind: 'AdmissionConfiguration',
    plugins: configured,
  };
  const hasFile = configured.length > 0;
  return {
    flags: {
      ...(on.length > 0 && { 'enable-admission-plugins': [...new Set([...always, ...on])].join(',') }),
      ...(off.length > 0 && { 'disable-admission-plugins': off.join(',') }),
      ...(hasFile && { 'admission-control-config-file': mounted('settings', 'admission.json') }),
    },
    files: hasFile ? { 'admission.json': JSON.stringify(file) } : {},
  };
}
