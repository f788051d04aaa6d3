import { RegistryModuleSources } from '../activities/modules/sources.js';
import type { ModuleSources } from '../activities/modules/types.js';
import { activitySignal } from '../activities/runtime/interceptor.js';
import { OciClient } from '../oci/client.js';
import type { Environment } from './feature.js';

export async function createModuleSources({ flags, controlPlane }: Environment): Promise<ModuleSources> {
  return new RegistryModuleSources({
    client: new OciClient(),
    controlPlane,
    signal: activitySignal,
    registry: {
      host: flags['oci-registry-host'],
      credentialSecret: flags['oci-registry-cred-secret'],
      subpath: flags['modules-repository-subpath'],
    },
  });
}
