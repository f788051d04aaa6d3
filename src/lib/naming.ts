export const groupOf = ({ apiVersion }: { apiVersion: string }): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** How messages name an object: `Deployment kyma-system/manager`. */
export const describe = (id: { kind: string; metadata: { name: string; namespace?: string } }): string =>
  `${id.kind} ${id.metadata.namespace ? `${id.metadata.namespace}/` : ''}${id.metadata.name}`;

const namesShown = 5;

/** Names the first few objects for a message. */
export const describeSome = (ids: readonly Parameters<typeof describe>[0][]): string =>
  ids.slice(0, namesShown).map(describe).join(', ') + (ids.length > namesShown ? ' and more' : '');
