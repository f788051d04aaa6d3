// Finds what only Helm would understand.
import { z } from 'zod';
import { isRecord } from '../../lib/json.js';
import { isCrd } from '../../lib/kube/apply/kinds.js';
import type { KubeObject } from '../../lib/kube/types.js';
import type { Finding } from './finding.js';

/** Only Helm's own words count, since alerts and dashboards have `{{ }}` of their own. */
export const helmAction = /\{\{[^{}]*?(\.(Values|Release|Chart|Capabilities|Files)\b|\binclude ")/;

export const unrendered = 'has a template that was not rendered: publish the output of "helm template"';

/** YAML reads an unquoted `{{ x }}` as a mapping whose key is a mapping, and js-yaml gives that key this name. */
const mappingAsKey = '[object Object]';

function* templatesIn(value: unknown, path: (string | number)[]): Generator<Finding> {
  const here = (): string => `${z.core.toDotPath(path)} ${unrendered}`;
  if (typeof value === 'string' && helmAction.test(value)) {
    // A file in a ConfigMap may be a template that the module renders itself.
    yield { message: here(), isWarning: value.includes('\n') };
  } else if (isRecord(value) && mappingAsKey in value) {
    yield { message: here() };
  } else if (typeof value === 'object' && value !== null) {
    for (const [key, child] of Object.entries(value))
      yield* templatesIn(child, [...path, Array.isArray(value) ? Number(key) : key]);
  }
}

export function* helmFindings(object: KubeObject): Generator<Finding> {
  // A CRD's descriptions may speak of templates.
  yield* templatesIn(isCrd(object) ? { metadata: object.metadata } : object, []);
  if (object.metadata.annotations?.['helm.sh/hook'] !== undefined)
    yield {
      message:
        'it is a Helm hook, but Pawl would apply it with the rest. Render with --no-hooks, or remove the annotation helm.sh/hook',
    };
}
