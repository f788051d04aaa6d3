import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { parseDuration } from '../../../lib/duration.js';
import { firstIssue } from '../../../lib/schema.js';
import { isEmptySelector } from '../../../lib/kube/selector.js';
import type { RolloutStatus, Track } from './types.js';

const duration = (leastMs: number): z.ZodType<number, string> =>
  z
    .string()
    .transform((text) => parseDuration(text) ?? -1)
    .refine((ms) => ms >= leastMs, `expected a duration of ${leastMs / 1000}s or more, such as 10m`);

const expression = z
  .strictObject({
    key: z.string().min(1),
    operator: z.enum(['In', 'NotIn', 'Exists', 'DoesNotExist']),
    values: z.array(z.string()).default([]),
  })
  .refine(({ operator, values }) => operator.endsWith('In') === values.length > 0, {
    path: ['values'],
    message: 'In and NotIn need values, and the other operators take none',
  });

const selector = z
  .strictObject({
    matchLabels: z.record(z.string(), z.string()).optional(),
    matchExpressions: z.array(expression).optional(),
  })
  .refine((given) => !isEmptySelector(given), 'an empty selector would match every cluster: use percent');

const wave = z
  .strictObject({
    name: z.string().min(1).max(63),
    selector: selector.optional(),
    percent: z.int().min(1).max(100).optional(),
    soak: duration(0).default(0),
    approval: z.enum(['automatic', 'manual']).default('automatic'),
  })
  .refine((given) => !given.selector !== !given.percent, 'give exactly one of selector or percent');

const waves = z
  .array(wave)
  .min(1)
  .max(20)
  .superRefine((all, context) => {
    all.forEach(({ name, percent }, index) => {
      const earlier = all.slice(0, index);
      const refuse = (field: string, message: string): void =>
        context.addIssue({ code: 'custom', path: [index, field], message });
      if (earlier.some((other) => other.name === name)) refuse('name', 'an earlier wave has this name');
      if (percent && earlier.some((other) => (other.percent ?? 0) >= percent))
        refuse('percent', "percentages are cumulative, so it must be above every earlier wave's");
    });
  });

const policySchema = z.object({
  spec: z.strictObject({
    modules: z.array(z.string().min(1)).min(1).optional(),
    waves,
    maxConcurrent: z.int().min(1).default(50),
    maxFailures: z
      .union([z.int().min(0), z.string().regex(/^(100|\d\d?)%$/)], 'expected a count, or a percentage')
      .default(0),
    deadline: duration(1000).default(600_000),
  }),
});

/** Durations are in milliseconds. */
export type Policy = z.infer<typeof policySchema>['spec'] & {
  /** The rollout begins with a few clusters, widens as they become Ready, and halts only if most fail. */
  slowStart?: boolean;
};
export type Wave = Policy['waves'][number];

/** How a module is rolled out. An invalid rule blocks all new versions. */
export type Rule = { name: string } & (
  { policy: Policy; stored?: RolloutStatus['policy'] } | { invalid: string }
);

/** The rule for a module that no policy covers. */
export const defaultRule: Extract<Rule, { policy: Policy }> = {
  name: '',
  policy: {
    waves: [{ name: 'all', percent: 100, soak: 0, approval: 'automatic' }],
    maxConcurrent: 200,
    maxFailures: 2,
    deadline: 600_000,
    slowStart: true,
  },
};

export function parsePolicy(object: KubeObject): Rule {
  const { name } = object.metadata;
  const result = policySchema.safeParse(object);
  return result.success
    ? { name, policy: result.data.spec, stored: { name, spec: object.spec } }
    : { name, invalid: `RolloutPolicy ${name} is invalid: ${firstIssue(result.error)}` };
}

/** Returns the policy's modules. Undefined means all, which is also assumed for a malformed list. */
export const modulesOf = ({ spec }: KubeObject): string[] | undefined =>
  policySchema.shape.spec.shape.modules.safeParse((spec as { modules?: unknown } | undefined)?.modules).data;

/** A policy that names the module comes before one that covers all. */
export function ruleAmong(policies: KubeObject[], { namespace, module }: Track): Rule | undefined {
  const local = policies.filter(({ metadata }) => metadata.namespace === namespace);
  const naming = local.filter((policy) => modulesOf(policy)?.includes(module));
  const rivals = naming.length > 0 ? naming : local.filter((policy) => !modulesOf(policy));
  if (rivals.length < 2) return rivals[0] && parsePolicy(rivals[0]);
  const name = rivals
    .map(({ metadata }) => metadata.name)
    .sort()
    .join(', ');
  return { name, invalid: `RolloutPolicies ${name} overlap: spec.modules: each covers ${module}` };
}

/** A percentage is of the clusters in the waves that have begun, rounded down. */
export const failureBudget = ({ maxFailures }: Policy, clusters: number): number =>
  typeof maxFailures === 'number' ? maxFailures : Math.floor((parseInt(maxFailures) * clusters) / 100);
