// Holds stored objects of the garden to the schemas that this release ships.
import { readFileSync } from 'node:fs';
import { digestOf } from '../../lib/digest.js';
import { schemaOf, type Schema, type SchemaCrd } from '../../lib/kube/closed-schema.js';
import { isConflict } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { parseManifests } from '../../lib/kube/yaml.js';
import { withFieldsCondition, type Fact } from '../../operations/shoot/rules/conditions.js';
import { fieldsFact } from '../../operations/shoot/rules/fields.js';
import { fieldManager } from '../../operations/shoot/rules/names.js';
import { gardenKinds, type GardenCondition } from '../../operations/shoot/rules/types.js';

const schemas = new Map<string, Schema>();

export function shippedSchemaOf(kind: string): Schema {
  const known = schemas.get(kind);
  if (known) return known;
  const file = new URL(`../../../deploy/crds/gardener/garden/${kind.toLowerCase()}s.yaml`, import.meta.url);
  const schema = schemaOf(parseManifests(readFileSync(file, 'utf8'))[0] as SchemaCrd);
  schemas.set(kind, schema);
  return schema;
}

export const fieldsFactOf = (object: KubeObject): Fact | undefined =>
  fieldsFact(shippedSchemaOf(object.kind), object);

type Reporting = KubeObject & { status?: { conditions?: GardenCondition[] } };

/** Keeps the condition on this Seed, and on every Project and CloudProfile. The health sweep does Shoots. */
export async function reportStoredFields(garden: KubeClient, seedName: string): Promise<void> {
  const { Seed, Project, CloudProfile } = gardenKinds;
  for (const kind of [Seed, Project, CloudProfile]) {
    for (const object of await garden.list<Reporting>(kind)) {
      if (kind === Seed && object.metadata.name !== seedName) continue;
      const stored = object.status?.conditions ?? [];
      const conditions = withFieldsCondition(stored, fieldsFactOf(object), stored, new Date());
      if (digestOf(conditions) === digestOf(stored)) continue;
      const reported = { ...object, status: { ...object.status, conditions } };
      await garden.replace(reported, { manager: fieldManager, subresource: 'status' }).catch((error) => {
        // The next round sees the newer object.
        if (!isConflict(error)) throw error;
      });
    }
  }
}
