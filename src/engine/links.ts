// Addresses in the Temporal UI. Workflows load this file: keep it pure.

/** Without `runId`, the workflow's latest run. */
export interface RunAddress {
  workflowId: string;
  runId?: string;
}

/** A run that another run's page points to. `label` says what it is to that one, such as `Rollout`. */
export interface RunLink extends RunAddress {
  label: string;
}

export const cancelledRunLink = (workflowId: string, runId: string): RunLink => ({
  label: 'Cancelled run',
  workflowId,
  runId,
});

/** Also encodes what would end a Markdown link. */
const encode = (text: string): string =>
  encodeURIComponent(text.replace(/\p{Cs}/gu, '\ufffd')).replace(
    /[!'()*]/g,
    (character) => `%${character.charCodeAt(0).toString(16).toUpperCase()}`,
  );

/** Relative to the UI's address. Only a known run can be opened at its checklist. */
export const runPath = (namespace: string, { workflowId, runId }: RunAddress): string =>
  `namespaces/${namespace}/workflows/${encode(workflowId)}${runId ? `/${encode(runId)}/user-metadata` : ''}`;

/** Relative to the UI's address. */
export const listPath = (namespace: string, query: string): string =>
  `namespaces/${namespace}/workflows?query=${encode(query)}`;

/** Sweeps outnumber all other runs. */
export const withoutSweeps = 'WorkflowType != "sweep"';
