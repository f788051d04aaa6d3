import fc from 'fast-check';
import { expect, test } from 'vitest';
import { labels, packageKinds, revisionKinds } from '../../../../src/operations/packages/rules/names.js';
import { referenceTo } from '../../../../src/lib/kube/objects.js';
import {
  asController,
  asKeeper,
  decideOwnership,
  goesWithPackage,
  ownersWithoutPackage,
  releasedOwners,
} from '../../../../src/operations/packages/rules/ownership.js';

const revisionOf = (name, digit, uid) => ({
  ...revisionKinds.provider,
  metadata: { name: `${name}-${digit.repeat(12)}`, uid, labels: { [labels.package]: name } },
});
const P = { ...packageKinds.provider, metadata: { name: 'dns', uid: 'P' } };
const [A, R, rival] = [
  revisionOf('dns', 'a', 'A'),
  revisionOf('dns', 'b', 'R'),
  revisionOf('mesh', 'c', 'rival'),
];
const formerR = revisionOf('dns', 'b', 'former');
const namesake = { ...packageKinds.configuration, metadata: { name: 'dns', uid: 'namesake' } };
const anchor = { apiVersion: 'v1', kind: 'Namespace', name: 'kube-system', uid: 'anchor' };
const lineage = { pkg: P, revision: R, all: [A, R, rival], anchor };

const crd = (...ownerReferences) => ({
  apiVersion: 'x/v1',
  kind: 'K',
  metadata: { name: 'n', uid: 'u', ownerReferences },
});
const show = (owners) =>
  owners
    ?.filter((each) => each !== anchor)
    .map(({ uid, controller }) => (controller ? `${uid}*` : uid))
    .join(' ');

test.each([
  { why: 'control creates what is absent', control: true, want: 'P R*' },
  { why: 'without control nothing is created', control: false, want: 'skip' },
  {
    why: 'an uncontrolled object is adopted',
    live: crd(referenceTo(rival)),
    control: true,
    want: 'rival P R*',
    adopts: true,
  },
  {
    why: 'its own object stays as it is',
    live: crd(asController(R), asKeeper(P)),
    control: true,
    want: 'R* P',
  },
  {
    why: 'an earlier revision hands over',
    live: crd(asKeeper(P), asController(A)),
    control: true,
    want: 'P A R*',
  },
  {
    why: 'a revision that is gone hands over',
    live: crd(asController(formerR)),
    control: true,
    want: 'former P R*',
  },
  {
    why: 'another package keeps its object',
    live: crd(asKeeper(P), asController(rival)),
    control: true,
    want: 'refuse',
  },
  {
    why: "another package's lost revision is not ours",
    live: crd(asController(revisionOf('dns-x', 'a', 'x'))),
    control: true,
    want: 'refuse',
  },
  {
    why: 'a package is matched by kind too',
    live: crd(asController(namesake)),
    control: true,
    want: 'refuse',
  },
  {
    why: 'a foreign controller does not stop owning',
    live: crd(asController(rival)),
    control: false,
    want: 'rival* P R',
    adopts: true,
  },
  { why: 'without control a controller is demoted', live: crd(asController(R)), control: false, want: 'R P' },
])('$why', ({ live, control, want, adopts = false }) => {
  const decision = decideOwnership(live, lineage, control);
  expect(show(decision.owners) ?? decision.action).toBe(want);
  expect(decision.adopts ?? false).toBe(adopts);
});

test.each([
  { why: 'a controller steps down', live: crd(asKeeper(P), asController(R)), want: 'P R' },
  {
    why: 'the package joins, so that the object outlives the revision',
    live: crd(asController(R)),
    want: 'R P',
  },
  { why: 'a package that was made anew joins a plain owner', live: crd(referenceTo(R)), want: 'R P' },
  { why: 'a plain owner writes nothing', live: crd(asKeeper(P), referenceTo(R)), uid: 'u' },
  { why: 'its own object is owned again', live: crd(asKeeper(P)), uid: 'u', want: 'P R' },
  { why: 'a namesake with another UID is left alone', live: crd(asKeeper(P)), uid: 'earlier' },
  { why: "a stranger's object that it only meant to write is left alone", live: crd() },
])('release: $why', ({ live, uid, want }) => {
  const revision = { ...R, status: { objectRefs: [{ apiVersion: 'x/v1', kind: 'K', name: 'n', uid }] } };
  expect(show(releasedOwners(live, { ...lineage, revision }))).toBe(want);
});

test.each([
  { why: 'what it controls goes', owners: [asKeeper(P), asController(R), anchor], goes: true },
  { why: 'what an earlier revision wrote goes', owners: [asKeeper(P), anchor], writer: 'dns', goes: true },
  { why: 'what a foreground deletion stripped goes', owners: [anchor], writer: 'dns', goes: true },
  { why: "another package's stripped object stays", owners: [anchor], writer: 'mesh' },
  { why: 'what it only found stays', owners: [asKeeper(P), referenceTo(R), anchor] },
  { why: 'what it let go of stays', owners: [], writer: 'dns' },
  {
    why: 'what has another owner stays, anchored',
    owners: [asController(R), anchor, referenceTo(rival)],
    writer: 'dns',
    left: ['rival', 'anchor'],
  },
])('deletion: $why', ({ owners, writer, goes = false, left = [] }) => {
  const live = crd(...owners);
  live.metadata.managedFields = [{ manager: `pawl/provider/${writer}` }];
  expect(goesWithPackage(live, lineage)).toBe(goes);
  expect(ownersWithoutPackage(live, lineage).map(({ uid }) => uid)).toEqual(left);
});

test('no decision loses an owner, makes two controllers or changes when it is repeated', () => {
  const owners = fc.shuffledSubarray([A, R, rival, formerR, namesake]);
  const property = fc.property(owners, fc.nat(6), fc.boolean(), (objects, boss, control) => {
    const before = objects.map((each, index) => (index === boss ? asController(each) : referenceTo(each)));
    const { owners: after, action } = decideOwnership(crd(...before), lineage, control);
    if (action === 'refuse') return void expect([rival, namesake]).toContain(objects[boss]);
    expect(after.map(({ uid }) => uid)).toEqual(
      expect.arrayContaining([...before.map(({ uid }) => uid), 'P', 'R', 'anchor']),
    );
    expect(after.filter(({ controller }) => controller).length).toBeLessThanOrEqual(1);
    expect(decideOwnership(crd(...after), lineage, control).owners).toEqual(after);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
