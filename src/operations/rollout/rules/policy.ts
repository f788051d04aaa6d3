import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { firstIssue } from '../../../lib/schema.js';
import { isEmptySelector } from '../../../lib/kube/selector.js';
import { checksSchema } from './checks/spec.js';
import { duration } from './durations.js';
import { notifySchema } from './notifications.js';
import { channelsOf, claimants, cycleThrough, names, predecessorsIn } from './policy-scope.js';
import type { RolloutStatus, Track } from './types.js';
import { workingHoursSchema } from './working-hours.js';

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
    percent: z.number().min(0.001).max(100).optional(),
    soak: duration(0).default(0),
    approval: z.enum(['automatic', 'manual']).default('automatic'),
    checks: checksSchema.optional(),
  })
  .refine((given) => given.selector ?? given.percent, 'give a selector, a percent or both');

const waves = z
  .array(wave)
  .min(1)
  .max(20)
  .superRefine((all, context) => {
    all.forEach(({ name, percent, selector }, index) => {
      const earlier = all.slice(0, index);
      const refuse = (field: string, message: string): void =>
        context.addIssue({ code: 'custom', path: [index, field], message });
      if (earlier.some((other) => other.name === name)) refuse('name', 'an earlier wave has this name');
      const alike = earlier.filter((other) => digestOf([other.selector]) === digestOf([selector]));
      if (percent && alike.some((other) => (other.percent ?? 100) >= percent))
        refuse('percent', "it is cumulative, so it must be above every earlier wave's of the same clusters");
    });
  });

const spec = z.strictObject({
  modules: names,
  channels: names,
  after: names,
  waves,
  maxConcurrent: z.int().min(1).default(50),
  maxFailures: z
    .union(
      [z.int().min(0), z.string().regex(/^(100|\d\d?(\.\d{1,3})?)%$/)],
      'expected a count, or a percentage',
    )
    .default(0),
  deadline: duration(1000).default(600_000),
  autoRollback: z.boolean().optional(),
  notify: notifySchema.optional(),
  workingHours: workingHoursSchema.optional(),
});

const policySchema = z.object({
  spec: spec.refine(({ modules, after }) => !after?.some((module) => modules?.includes(module)), {
    path: ['after'],
    message: 'a module cannot come after itself: give the later modules a policy of their own',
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

/** Refuses a rule under which the module would wait for itself. */
export function unlessCyclic(rule: Rule, policies: KubeObject[], track: Track): Rule {
  const first = 'policy' in rule ? predecessorsIn(rule.policy.after, track.module) : [];
  const cycle = first.length > 0 && cycleThrough(policies, track, first);
  return cycle ? { name: rule.name, invalid: cycle } : rule;
}

export function ruleAmong(policies: KubeObject[], track: Track): Rule | undefined {
  const rivals = claimants(policies, track);
  if (rivals.length < 2) return rivals[0] && unlessCyclic(parsePolicy(rivals[0]), policies, track);
  const name = rivals
    .map(({ metadata }) => metadata.name)
    .sort()
    .join(', ');
  const covered = rivals.some(channelsOf) ? `${track.module} in ${track.channel}` : track.module;
  return { name, invalid: `RolloutPolicies ${name} overlap: spec.modules: each covers ${covered}` };
}

/** The share is rounded, because in floating point 0.07% of 10,000 is a little over 7. */
export const percentOf = (percent: number, clusters: number): number =>
  Number(((percent * clusters) / 100).toFixed(6));

/** A percentage is of the clusters in the waves that have begun, rounded down. */
export const failureBudget = ({ maxFailures }: Policy, clusters: number): number =>
  typeof maxFailures === 'number' ? maxFailures : Math.floor(percentOf(parseFloat(maxFailures), clusters));
