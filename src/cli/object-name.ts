import { Argument, type Command, InvalidArgumentError } from 'commander';
import type { ObjectRef, OperationKind } from '../engine/operation.js';
import type { KubeClient } from '../lib/kube/types.js';
import { idPatternOf, operationKinds, parseObjectId } from '../operations/index.js';
import { hinted } from './completion/hints.js';
import { type ClusterOptions, openControlPlane } from './control-plane.js';
import { resolveShortName } from './fleet/short-names.js';

/** A full name, or a short one that is yet to be looked up. */
export type ObjectName = ObjectRef | string;

export const objectHelp = 'such as kyma/kcp-system/my-runtime, or my-runtime if that is unique';

/** The names that Kubernetes allows Pawl's objects. */
const isName = (part: string): boolean => part.length <= 253 && /^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$/.test(part);

/** Only a rollout's short name can have three parts. A kind in the plural is a slip, and no namespace. */
const mayBeShort = ([first = '', ...rest]: string[]): boolean =>
  rest.length === 0 || (rest.length <= 2 && !operationKinds.some((kind) => first === `${kind}s`));

/** Reads an object's name. A full one is also its workflow ID. */
export function readObjectName(text: string, kinds = operationKinds): ObjectName {
  const [ref, parts] = [parseObjectId(text), text.split('/')];
  if (parts.every(isName) && (ref ? kinds.includes(ref.kind) : mayBeShort(parts))) return ref ?? text;
  const meant = kinds.filter((kind) => text.toLowerCase().startsWith(kind));
  const patterns = (meant.length > 0 ? meant : kinds).map(idPatternOf);
  throw new InvalidArgumentError(`Write it in lower case as ${patterns.join(' or ')}.`);
}

/** A full name needs no control plane, so it works while that is down. */
export const resolveObjectName = async (
  name: ObjectName,
  controlPlane: () => KubeClient,
  kinds?: OperationKind[],
): Promise<ObjectRef> => (typeof name === 'string' ? resolveShortName(controlPlane(), name, kinds) : name);

/** Adds an argument that names an object. The action gets an `ObjectRef`, also for a short name. */
export function takeObject(
  command: Command,
  name: string,
  help = objectHelp,
  kinds?: OperationKind[],
  kindsOfShortNames = kinds,
): Command {
  const index = command.registeredArguments.length;
  const argument = new Argument(name, help).argParser((text) => readObjectName(text, kinds));
  return command.addArgument(hinted(argument, { objects: kinds ?? 'any' })).hook('preAction', async () => {
    const given = command.processedArgs[index] as ObjectName | undefined;
    const open = (): KubeClient => openControlPlane(command.opts<ClusterOptions>());
    if (given) command.processedArgs[index] = await resolveObjectName(given, open, kindsOfShortNames);
  });
}
