import { expect, test } from 'vitest';
import { FleetWatches } from '../../../../src/activities/rollout/fleet-watches.js';
import { clientOf, ConfigMap, configMap, json } from '../../../support/stand-in-server.js';
import { eventually } from '../../../support/eventually.js';

const soon = (check) => eventually(check, { intervalMs: 10 });

test('a mirror lists once however often it is read, and says nothing once its watch has broken', async () => {
  const streams = [];
  let lists = 0;
  const { client } = await clientOf((_, response, url) => {
    if (url.searchParams.has('watch')) return streams.push(response.writeHead(200));
    lists += 1;
    json(response, { metadata: { resourceVersion: '1' }, items: [configMap('a')] });
  });
  const watches = new FleetWatches(client);
  const query = { kind: ConfigMap, options: {}, keep: (object) => object };
  const round = () => (watches.follow(query), watches.seen(query)?.map(({ metadata }) => metadata.name));

  expect(round()).toBeUndefined();
  await soon(() => expect(streams).toHaveLength(1));
  streams[0].write(
    `${JSON.stringify({ type: 'ADDED', object: configMap('b', { resourceVersion: '2' }) })}\n`,
  );
  await soon(() => expect(round()).toEqual(['a', 'b']));
  expect(lists).toBe(1);

  streams[0].destroy();
  await soon(() => expect(watches.seen(query)).toBeUndefined());
  await soon(() => expect(round()).toEqual(['a']));
});
