import { z } from 'zod';
import { duration } from '../durations.js';
import { queryFault, urlFault } from './placeholders.js';

const textWithout = (fault: (text: string) => string | undefined, longest: number): z.ZodString =>
  z
    .string()
    .min(1)
    .max(longest, { abort: true })
    .superRefine((text, context) => {
      const message = fault(text);
      if (message) context.addIssue({ code: 'custom', message });
    });

const bounds = { min: z.number().optional(), max: z.number().optional() };

export interface Bounds {
  min?: number;
  max?: number;
}

const isBounded = ({ min, max }: Bounds): boolean => min !== undefined || max !== undefined;
const isOrdered = ({ min = -Infinity, max = Infinity }: Bounds): boolean => min <= max;

const prometheus = z
  .strictObject({
    address: textWithout(urlFault, 2048).regex(/^[^?#{]*$/, 'expected no query and no placeholder'),
    query: textWithout(queryFault, 4096),
    ...bounds,
  })
  .refine(isBounded, 'give min, max or both')
  .refine(isOrdered, 'min is above max');

const http = z
  .strictObject({
    url: textWithout(urlFault, 2048),
    method: z.enum(['GET', 'POST']).default('GET'),
    field: z
      .string()
      .regex(/^[\w-]+(\.[\w-]+)*$/, 'expected a path such as results.0.ok')
      .optional(),
    equals: z.string().optional(),
    ...bounds,
  })
  .refine(
    (given) => Number(isBounded(given)) + Number(given.equals !== undefined) === Number(!!given.field),
    'field goes with either equals, or min and max',
  )
  .refine(isOrdered, 'min is above max');

const check = z
  .strictObject({
    name: z.string().regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'expected a name such as error-rate'),
    prometheus: prometheus.optional(),
    http: http.optional(),
    secretRef: z
      .strictObject({ name: z.string().regex(/^[a-z0-9][a-z0-9.-]{0,252}$/, "expected a Secret's name") })
      .optional(),
    interval: duration(1000).default(30_000),
    timeout: duration(1000)
      .refine((ms) => ms <= 60_000, 'expected 1m or less')
      .default(10_000),
    failureLimit: z.int().min(0).default(0),
  })
  .refine((given) => !given.prometheus !== !given.http, 'give exactly one of prometheus or http');

export const checksSchema = z
  .array(check)
  .max(10)
  .refine((all) => new Set(all.map(({ name }) => name)).size === all.length, 'two checks have the same name');

export type Check = z.infer<typeof check>;
export type HttpCheck = z.infer<typeof http>;
