import type { Client } from '@temporalio/client';

/** Payloads become their values, other bytes text and 64-bit integers numbers, so all can be searched. */
export function decode(value) {
  if (value instanceof Uint8Array) return Buffer.from(value).toString();
  if (Array.isArray(value)) return value.map(decode);
  if (value === null || typeof value !== 'object') return value;
  if (typeof value.toNumber === 'function') return value.toNumber();
  if (value.metadata?.encoding instanceof Uint8Array) {
    const text = decode(value.data ?? '');
    return decode(value.metadata.encoding).startsWith('json/') ? JSON.parse(text) : text || undefined;
  }
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, decode(member)]));
}

function activitiesOf(events) {
  const completions = new Map(
    events
      .map((event) => event.activityTaskCompletedEventAttributes)
      .filter(Boolean)
      .map((completion) => [completion.scheduledEventId, completion]),
  );
  return events
    .filter((event) => event.activityTaskScheduledEventAttributes)
    .map(({ eventId, userMetadata, activityTaskScheduledEventAttributes: scheduled }) => ({
      name: scheduled.activityType.name as string,
      summary: userMetadata?.summary as string | undefined,
      input: scheduled.input?.payloads ?? [],
      heartbeatTimeoutSeconds: (scheduled.heartbeatTimeout?.seconds ?? 0) as number,
      completed: completions.has(eventId),
      result: completions.get(eventId)?.result?.payloads?.[0],
    }));
}

/** Every run that Temporal lists, oldest first. The list lags a moment behind a run's start and end. */
export async function histories(client: Client, workflowId?: string) {
  const runs = [];
  const query = workflowId && `WorkflowId = ${JSON.stringify(workflowId)}`;
  for await (const run of client.workflow.list({ query })) runs.push(run);
  runs.sort((a, b) => a.startTime.getTime() - b.startTime.getTime());

  return Promise.all(
    runs.map(async ({ workflowId, runId, type, status }) => {
      const raw = await client.workflow.getHandle(workflowId, runId).fetchHistory();
      const events = decode(raw.events ?? []);
      const text = JSON.stringify(events);
      return {
        workflowId,
        runId,
        type,
        status: status.name,
        raw,
        events,
        text,
        activities: activitiesOf(events),
      };
    }),
  );
}
