import {
  moduleRegistry,
  type RegistrySettings,
  type SecretReader,
} from '../../activities/modules/registry-access.js';
import { RegistryModuleSources } from '../../activities/modules/sources.js';
import { controlPlaneNamespace, kymaKinds } from '../../domain/kyma/names.js';
import type { ModuleReleaseMeta } from '../../domain/kyma/types.js';
import { OciClient } from '../../oci/client.js';
import { classOf, messageOf } from '../../support/errors.js';
import { within } from '../../support/timing.js';
import { type Check, failed, type Finding, ok, type Patient, warning } from './checks.js';

interface Release {
  component: string;
  version: string;
}

const tries = 3;
/** For when the catalog names nothing to pull. To be told that it is not there is an answer. */
const probe: Release = { component: 'pawl.dev/doctor', version: '0.0.0' };

async function releasesIn(controlPlane: SecretReader): Promise<Release[]> {
  const metas = await controlPlane.list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, {
    namespace: controlPlaneNamespace,
  });
  return metas.flatMap(({ spec: { ocmComponentName: component, mandatory, channels } }) => {
    const version = (mandatory ?? channels?.[0])?.version;
    return component && version ? { component, version } : [];
  });
}

/** Pulls a descriptor as a worker would. One bad release is not the registry's fault, so a few get a try. */
async function checkRegistry(patient: Patient): Promise<Finding> {
  const { flags } = patient;
  const settings: RegistrySettings = {
    host: flags['oci-registry-host'],
    credentialSecret: flags['oci-registry-cred-secret'],
    subpath: flags['modules-repository-subpath'],
  };
  // A registry named by its host can be checked while the control plane is down.
  const controlPlane: SecretReader = {
    get: async (id, options) => (await patient.controlPlane()).get(id, options),
    list: async (kind, options) => (await patient.controlPlane()).list(kind, options),
  };
  const catalog = releasesIn(controlPlane).catch(() => []);
  const releases = await within(patient.timeoutMs / 3, catalog, () => []);
  const registry = await moduleRegistry(controlPlane, settings);
  if (!registry) {
    const fix = 'Give --oci-registry-host or --oci-registry-cred-secret.';
    return releases.length > 0
      ? failed('none is set, and the catalog has modules that need one', fix)
      : warning('none is set, so only modules with a legacy descriptor can be installed', fix);
  }

  const sources = new RegistryModuleSources({ client: new OciClient(), controlPlane, registry: settings });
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
  if (releases.length === 0 && classOf(error) === 'ArtifactNotFound')
    return ok(`${registry.repo} answers; no released module was found to pull`);
  if (classOf(error) !== 'RegistryDenied') throw error;
  const fix = 'Name a Docker config Secret with a valid login in --oci-registry-cred-secret.';
  // Many registries deny a repository that does not exist.
  return releases.length > 0
    ? failed(messageOf(error), fix)
    : warning(`${registry.repo} answers, but denied a probe; no released module was found to pull`, fix);
}

export const registryCheck = (patient: Patient): Check => ({
  name: 'Registry',
  fix: 'Check that the registry is up and has the modules, and --oci-registry-host or --oci-registry-cred-secret, and --modules-repository-subpath.',
  run: () => checkRegistry(patient),
});
