// Keeps the pods that Pawl finds running, although their template says the same in another form.
import { digestOf } from '../../../lib/digest.js';
import { isRecord } from '../../../lib/json.js';
import { entriesOf, fieldsOf, withoutFields } from '../../../lib/kube/apply/ownership.js';
import { valueAt, withValue } from '../../../lib/kube/apply/fields.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { z } from 'zod';
import { readRecord } from '../../../engine/annotations.js';
import { annotations } from './names.js';

const template = ['spec', 'template'];
const recordSchema = z.object({ rendered: z.string(), adopted: z.unknown().optional() });

/** Both forms of each pair give a container the same. */
const spellings = new Map<unknown, string>([['$(TLS_SERVER_CERTS_DIR)', '/tls/server']]);

/** Whether a live value says all that a wanted one does, whatever the order of items that have names. */
function covers(live: unknown, wanted: unknown): boolean {
  if (Array.isArray(wanted)) {
    const items: unknown[] = Array.isArray(live) ? live : [];
    if (wanted.every((item) => isRecord(item) && 'name' in item))
      return wanted.every((item) => items.some((each) => covers(each, item)));
    return items.length === wanted.length && wanted.every((item, index) => covers(items[index], item));
  }
  if (!isRecord(wanted))
    return live === wanted || (live === undefined && !wanted) || (!!live && live === spellings.get(wanted));
  const members = isRecord(live) ? live : {};
  // A Secret's volume without `items` has every key.
  const isImplied = (key: string): boolean => key === 'items' && 'secretName' in members && !members.items;
  return Object.entries(wanted).every(([key, value]) => isImplied(key) || covers(members[key], value));
}

/** The live template, without what others have added, such as the mark of `kubectl rollout restart`. */
function ownTemplateOf(live: KubeObject, manager: string): unknown {
  const ours = entriesOf(live).filter((entry) => entry.manager === manager);
  const others = entriesOf(live).filter((entry) => !ours.includes(entry) && !entry.subresource);
  const own = others.reduce((rest, entry) => withoutFields(rest, fieldsOf(entry), ours.map(fieldsOf)), live);
  return valueAt(own, template);
}

/** The Deployment to apply. A template that it adopts stands until the rendered one changes. */
export function keepingPods(wanted: KubeObject, live: KubeObject | undefined, manager: string): KubeObject {
  const pods = valueAt(wanted, template);
  const rendered = digestOf(pods);
  const record = live && readRecord(live, annotations.pods, recordSchema);
  const found = record
    ? record.rendered === rendered && record.adopted
    : live && ownTemplateOf(live, manager);
  const adopted = found && covers(found, pods) ? found : undefined;
  const own = { ...wanted.metadata.annotations, [annotations.pods]: JSON.stringify({ rendered, adopted }) };
  return withValue(
    { ...wanted, metadata: { ...wanted.metadata, annotations: own } },
    template,
    adopted ?? pods,
  );
}
