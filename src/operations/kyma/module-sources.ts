import { RegistryModuleSources } from '../../activities/kyma/sources/sources.js';
import type { ModuleSources } from '../../activities/kyma/sources/types.js';
import { activitySignal } from '../../activities/runner/interceptor.js';
import { OciClient } from '../../lib/oci/client.js';
import type { Environment } from '../../engine/definition.js';
import type { KymaFlags } from './flags.js';

export async function createModuleSources({
  flags,
  controlPlane,
}: Environment<KymaFlags>): Promise<ModuleSources> {
  return new RegistryModuleSources({
    client: new OciClient({ google: flags['enable-google-credentials'] }),
    controlPlane,
    signal: activitySignal,
    registry: {
      host: flags['oci-registry-host'],
      credentialSecret: flags['oci-registry-cred-secret'],
      subpath: flags['modules-repository-subpath'],
    },
  });
}
