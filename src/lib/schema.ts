import { z } from 'zod';

/** One line on why a value does not fit its schema: `rules[0].windows: Invalid input: expected array, …`. */
export function firstIssue({ issues: [issue] }: z.ZodError): string {
  return [z.core.toDotPath(issue?.path ?? []), issue?.message].filter(Boolean).join(': ');
}
