export const groupOf = ({ apiVersion }: { apiVersion: string }): string =>
  apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));

/** How messages name an object: `Deployment kyma-system/manager`. */
export const describe = (id: { kind: string; metadata: { name: string; namespace?: string } }): string =>
  `${id.kind} ${id.metadata.namespace ? `${id.metadata.namespace}/` : ''}${id.metadata.name}`;
