import { z } from 'zod';
import { parseDurationWithDays } from '../../../lib/duration.js';

/** A policy's duration, read as milliseconds. */
export const duration = (leastMs: number): z.ZodType<number, string> =>
  z
    .string()
    .transform((text) => parseDurationWithDays(text) ?? -1)
    .refine((ms) => ms >= leastMs, `expected a duration of ${leastMs / 1000}s or more, such as 10m or 2d`);
