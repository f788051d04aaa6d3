import pLimit from 'p-limit';
import { controlLoop } from '../../../lib/control-loop.js';
import { idOf, isDeleting, keyOf, kinds } from '../../../lib/kube/objects.js';
import type { Kind, KubeClient, KubeObject } from '../../../lib/kube/types.js';
import { fieldManager, labels, namespaceOfProject } from '../../../operations/shoot/rules/names.js';
import { projectLabel, roleKinds, roleObjectsOf } from '../../../operations/shoot/rules/project-roles.js';
import { gardenKinds, type Project } from '../../../operations/shoot/rules/types.js';
import type { TenantsDeps } from './types.js';

async function readWanted(garden: KubeClient, name: string): Promise<KubeObject[]> {
  const project = await garden.get<Project>(idOf(gardenKinds.Project, name));
  if (!project || isDeleting(project)) return [];
  const namespace = await garden.get(idOf(kinds.Namespace, namespaceOfProject(project)));
  return roleObjectsOf(project, namespace?.metadata.labels?.[labels.projectName] === name);
}

async function syncRoles(garden: KubeClient, name: string, stored: KubeObject[]): Promise<void> {
  const wanted = await readWanted(garden, name);
  const keys = wanted.map(keyOf);
  const writes = [
    ...stored
      .filter((object) => !keys.includes(keyOf(object)))
      .map((object) => () => garden.delete(object, { uid: object.metadata.uid })),
    ...wanted.map((object) => () => garden.apply(object, { manager: fieldManager })),
  ];
  // One write that fails must not leave a removed member the rights of the others.
  const errors: unknown[] = [];
  for (const write of writes) await write().catch((error: unknown) => errors.push(error));
  if (errors.length > 0) throw errors[0];
}

/** Any write to a role or binding starts a pass, so one made from an outdated Project does not last. */
export function keepProjectRoles(deps: TenantsDeps): void {
  const { garden, log, signal } = deps;
  const limited = pLimit(4);
  const storedFor = (name: string): KubeObject[] =>
    stored.flatMap((each) => each.all().filter(({ metadata }) => metadata.labels?.[projectLabel] === name));
  const loop = controlLoop((name) => limited(() => syncRoles(garden, name, storedFor(name))), deps);

  function watch(kind: Kind, label?: string): ReturnType<KubeClient['watch']> {
    const wake = (...versions: (KubeObject | undefined)[]): void => {
      const names = versions.map((each) => (label ? each?.metadata.labels?.[label] : each?.metadata.name));
      for (const name of new Set(names)) if (name) loop.wake(name);
    };
    const failed = (error: Error): void =>
      log.warn({ kind: kind.kind, error: error.message }, "a watch for the projects' roles is recovering");
    const hasLabels = label ? [label] : undefined;
    return garden.watch(kind, {
      signal,
      metadataOnly: true,
      hasLabels,
      changed: wake,
      deleted: wake,
      failed,
    });
  }
  const stored = Object.values(roleKinds).map((kind) => watch(kind, projectLabel));
  watch(gardenKinds.Project);
  watch(kinds.Namespace, labels.projectName);
}
