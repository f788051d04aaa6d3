// The objects that tell an API server to call a wiring's backend: two configurations, and any CRDs.
import type { KubeObject } from '../../lib/kube/types.js';
import {
  callsBackend,
  clientConfigOf,
  definitionDiffers,
  definitionFor,
  isRedirected,
  staysWired,
} from '../../operations/webhook/rules/conversion.js';
import {
  configurationFor,
  differs,
  entryIn,
  needsReadyBackend,
} from '../../operations/webhook/rules/objects.js';
import type { Configuration, Definition, Role } from '../../operations/webhook/rules/types.js';
import { admissionOf, entryNameOf, roles } from '../../operations/webhook/rules/wiring.js';
import type { Survey } from './survey.js';

export type Callers = Pick<Survey, 'wiring' | 'configuration' | 'mutator'> &
  Partial<Pick<Survey, 'definitions'>>;

/** An object that calls the backend now. */
export interface Caller {
  object: KubeObject;
  caBundle?: string;
  /** The object with another bundle, and nothing else changed. */
  withBundle(caBundle: string): KubeObject;
}

/** An object that should call the backend. */
export interface Hook {
  live?: KubeObject;
  caller?: Caller;
  isPending: boolean;
  needsBackend: boolean;
  wanted(caBundle: string | undefined): KubeObject;
}

export const configurationIn = (found: Callers, role: Role): Configuration | undefined =>
  role === 'validating' ? found.configuration : found.mutator;

function admissionCaller(found: Callers, role: Role): Caller | undefined {
  const object = configurationIn(found, role);
  const entry = entryIn(object, entryNameOf(found.wiring, role));
  if (!object || !entry) return undefined;
  const withBundle = (caBundle: string): Configuration => ({
    ...object,
    webhooks: object.webhooks?.map((each) =>
      each === entry ? { ...entry, clientConfig: { ...entry.clientConfig, caBundle } } : each,
    ),
  });
  return { object, caBundle: entry.clientConfig.caBundle, withBundle };
}

function conversionCaller({ wiring }: Callers, object: Definition): Caller | undefined {
  if (!callsBackend(wiring, object)) return undefined;
  const withBundle = (caBundle: string): Definition => {
    const copy = structuredClone(object);
    Object.assign(clientConfigOf(copy) ?? {}, { caBundle });
    return copy;
  };
  return { object, caBundle: clientConfigOf(object)?.caBundle, withBundle };
}

export const callersIn = (found: Callers): Caller[] =>
  [
    ...roles.map((role) => admissionCaller(found, role)),
    ...(found.definitions ?? []).map((crd) => conversionCaller(found, crd)),
  ].filter((caller) => !!caller);

export function hooksOf(found: Survey): Hook[] {
  const { wiring, owner, others } = found;
  const admissions = roles
    .filter((role) => admissionOf(wiring, role) && !found.isDisowned)
    .map((role): Hook => {
      const [live, caller] = [configurationIn(found, role), admissionCaller(found, role)];
      const wanted: Hook['wanted'] = (caBundle) => configurationFor(wiring, caBundle, owner, role, others);
      const isPending = differs(wanted(caller?.caBundle), live);
      return { live, caller, wanted, isPending, needsBackend: needsReadyBackend(wiring, live, role) };
    });
  const conversions = found.definitions
    .filter((crd) => staysWired(wiring, crd))
    .map((live): Hook => ({
      live,
      caller: conversionCaller(found, live),
      wanted: (caBundle) => definitionFor(wiring, live, caBundle),
      isPending: definitionDiffers(wiring, live),
      needsBackend: isRedirected(wiring, live),
    }));
  return [...admissions, ...conversions];
}

/** What the wiring has claimed and no longer asks for. */
export const departingIn = (found: Survey): { roles: Role[]; definitions: Definition[] } => ({
  roles: roles.filter((role) => configurationIn(found, role) && !admissionOf(found.wiring, role)),
  definitions: found.definitions.filter((crd) => !staysWired(found.wiring, crd)),
});
