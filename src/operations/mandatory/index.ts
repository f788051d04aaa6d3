import { hasOwnAnnotations } from '../../engine/annotations.js';
import type { OperationDefinition } from '../../engine/definition.js';
import type { KymaFlags } from '../kyma/flags.js';
import { controlPlaneNamespace, kymaKinds } from '../kyma/rules/names.js';

export const mandatory: OperationDefinition<KymaFlags> = {
  name: 'mandatory',
  kinds: {
    mandatory: {
      location: {
        kinds: [kymaKinds.ModuleReleaseMeta, kymaKinds.ModuleTemplate],
        namespace: controlPlaneNamespace,
        includes: hasOwnAnnotations,
      },
    },
  },
  enabled: () => true,
  load: () => import('./wiring.js'),
};
