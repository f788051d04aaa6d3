import {
  moduleRegistry,
  type RegistrySettings,
  type SecretReader,
} from '../../activities/kyma/sources/registry-access.js';
import { RegistryModuleSources } from '../../activities/kyma/sources/sources.js';
import { controlPlaneNamespace, kymaKinds } from '../../operations/kyma/rules/names.js';
import type { ModuleReleaseMeta } from '../../operations/kyma/rules/types.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import { OciClient } from '../../lib/oci/client.js';
import { formatDuration } from '../../lib/duration.js';
import { classOf, messageOf, PawlError, withContext } from '../../lib/errors.js';
import { within } from '../../lib/timing.js';
import { type Check, failed, type Finding, ok, type CheckContext, unread, warning } from './checks.js';
import { onControlPlane } from './control-plane.js';

interface Release {
  component: string;
  version: string;
}

const tries = 3;
/** Pulled when the catalog has no release. A "not found" still proves that the registry answers. */
const probe: Release = { component: 'pawl.dev/doctor', version: '0.0.0' };

async function releasesIn(controlPlane: SecretReader, timeoutMs: number): Promise<Release[]> {
  const listing = controlPlane
    .list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, { namespace: controlPlaneNamespace })
    .catch(ignoreAbsent);
  const metas = await within(timeoutMs, listing, () => {
    throw new PawlError('TimedOut', `no answer within ${formatDuration(timeoutMs)}`);
  });
  return (metas ?? []).flatMap(({ spec: { ocmComponentName: component, mandatory, channels } }) => {
    const version = (mandatory ?? channels?.[0])?.version;
    return component && version ? { component, version } : [];
  });
}

/** Pulls a descriptor as a worker would. It tries a few, as one bad release is not the registry's fault. */
async function checkRegistry(checkContext: CheckContext): Promise<Finding> {
  const { flags } = checkContext;
  const settings: RegistrySettings = {
    host: flags['oci-registry-host'],
    credentialSecret: flags['oci-registry-cred-secret'],
    subpath: flags['modules-repository-subpath'],
  };
  // The control plane is opened lazily, so a registry named by its host can be checked while it is down.
  const controlPlane: SecretReader = {
    get: async (id, options) => (await checkContext.controlPlane()).get(id, options),
    list: async (kind, options) => (await checkContext.controlPlane()).list(kind, options),
  };
  // The rest of the check's time is for the registry.
  const catalog = await releasesIn(controlPlane, Math.ceil(checkContext.timeoutMs * 0.75)).catch(
    (error: unknown) => unread(withContext('cannot read the catalog', error), onControlPlane.fix),
  );
  const releases = Array.isArray(catalog) ? catalog : [];
  /** With no release to pull, the verdict depends on why there is none. */
  const withoutRelease = (known: string, ifEmpty: Finding): Finding =>
    Array.isArray(catalog) ? ifEmpty : { ...catalog, detail: `${known}; ${catalog.detail}` };
  const registry = await moduleRegistry(controlPlane, settings);
  if (!registry) {
    const fix = 'Give --oci-registry-host or --oci-registry-cred-secret.';
    return releases.length > 0
      ? failed('none is set, and the catalog has modules that need one', fix)
      : withoutRelease(
          'none is set',
          warning('none is set, so only modules with a legacy descriptor can be installed', fix),
        );
  }

  const client = new OciClient({ google: flags['enable-google-credentials'] });
  const sources = new RegistryModuleSources({ client, controlPlane, registry: settings });
  const errors: unknown[] = [];
  for (const { component, version } of releases.length > 0 ? releases.slice(0, tries) : [probe]) {
    try {
      await sources.describe(component, version);
      return ok(`${registry.repo} serves ${component}:${version}`);
    } catch (error) {
      if (classOf(error) === 'RegistryUnreachable') throw error;
      errors.push(error);
    }
  }
  const [error] = errors;
  const answers = `${registry.repo} answers`;
  const noRelease = 'no released module was found to pull';
  if (releases.length === 0 && classOf(error) === 'ArtifactNotFound')
    return withoutRelease(answers, ok(`${answers}; ${noRelease}`));
  if (classOf(error) !== 'RegistryDenied') throw error;
  const fix =
    "Name a Docker config Secret with a valid login in --oci-registry-cred-secret. If Pawl logs in by workload identity or a credential helper, run doctor in Pawl's pod.";
  const denied = `${answers}, but denied a probe`;
  // Many registries deny a repository that does not exist.
  return releases.length > 0
    ? failed(messageOf(error), fix)
    : withoutRelease(denied, warning(`${denied}; ${noRelease}`, fix));
}

export const registryCheck = (checkContext: CheckContext): Check => ({
  name: 'Registry',
  fix: 'Check that the registry is up and has the modules, and --oci-registry-host or --oci-registry-cred-secret, and --modules-repository-subpath.',
  run: () => checkRegistry(checkContext),
});
