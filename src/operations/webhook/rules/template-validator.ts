import semver from 'semver';
import { z } from 'zod';
import { digestOf } from '../../../lib/digest.js';
import { messageOf } from '../../../lib/errors.js';
import { readDescriptor } from '../../kyma/rules/descriptor.js';
import { group, kymaKinds } from '../../kyma/rules/names.js';
import { isDowngrade } from '../../kyma/rules/resolve.js';
import type { Denial, Validator } from './admission.js';

const templateSchema = z.object({
  metadata: z.object({ name: z.string().default('') }),
  spec: z.object({ version: z.string().optional(), descriptor: z.unknown().optional() }).default({}),
});

type Template = z.infer<typeof templateSchema>;

/** Where a template states its version, or why it does not. */
type Stated = { field: string } & ({ version: string } | { fault: string });

function versionIn({ spec: { descriptor, version } }: Template): Stated {
  const isEmpty = Object.keys(descriptor ?? {}).length === 0;
  if (isEmpty && version) return { field: 'spec.version', version };
  const field = 'spec.descriptor.version';
  try {
    const stated = readDescriptor(descriptor).version;
    if (semver.valid(stated)) return { field, version: stated };
    return { field, fault: `Invalid value: ${JSON.stringify(stated.slice(0, 100))}: not a semantic version` };
  } catch (error) {
    return { field: 'spec.descriptor', fault: messageOf(error) };
  }
}

function invalid({ metadata: { name } }: Template, field: string, message: string): Denial {
  const { kind } = kymaKinds.ModuleTemplate;
  return {
    code: 422,
    reason: 'Invalid',
    message: `${kind}.${group} "${name}" is invalid: ${field}: ${message}`,
    details: { group, kind, name, causes: [{ reason: 'FieldValueInvalid', field, message }] },
  };
}

function downgrade(template: Template, field: string, from = '', to = ''): Denial | undefined {
  if (!isDowngrade(from, to)) return undefined;
  const detail = `version of templates can never be decremented (previously ${from})`;
  return invalid(template, field, `Invalid value: "${to}": ${detail}`);
}

/** Denies a descriptor that is not OCM, a version that is not semver, and an update that lowers it. */
export const validateTemplate: Validator = ({ object, oldObject }) => {
  const template = templateSchema.safeParse(object).data;
  if (!template) return { code: 400, reason: 'BadRequest', message: 'the object is not a ModuleTemplate' };
  const old = templateSchema.safeParse(oldObject).data;
  // An unchanged spec passes, so that an old invalid template can still lose its finalizer.
  if (old && digestOf(old.spec) === digestOf(template.spec)) return undefined;

  const stated = versionIn(template);
  if ('fault' in stated) return invalid(template, stated.field, stated.fault);
  if (!old) return undefined;
  const before = versionIn(old);
  return (
    downgrade(template, stated.field, 'version' in before ? before.version : undefined, stated.version) ??
    downgrade(template, 'spec.version', old.spec.version, template.spec.version)
  );
};
