import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { post } from '../../../../src/activities/rollout/webhook.js';

async function serve(handler) {
  const server = createServer(handler);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { server, url: new URL(`http://127.0.0.1:${server.address().port}/hooks/secret_token`) };
}

test.each([
  [404, 'channel_not_found', 'HTTP 404 (channel_not_found)'],
  [404, 'no /hooks/secret_token here', 'HTTP 404'],
  [403, 'secret_token', 'HTTP 403'],
  [307, '', 'HTTP 307'],
])('the answer %d %j fails without quoting the address', async (status, text, want) => {
  const { url } = await serve((_request, response) =>
    response.writeHead(status, { location: '/' }).end(text),
  );
  await expect(post(url, {})).rejects.toMatchObject({ message: `the webhook answered ${want}` });
});

test('a webhook that is down is not named', async () => {
  const { server, url } = await serve(() => {});
  await once(server.close(), 'close');
  await expect(post(url, {})).rejects.toMatchObject({ message: 'the webhook is unreachable: ECONNREFUSED' });
});

test("the address's user and password are sent", async () => {
  let headers;
  const { url } = await serve((request, response) => {
    headers = request.headers;
    response.writeHead(204).end();
  });
  await post(Object.assign(url, { username: 'pawl', password: 'a@b' }), {});
  expect(headers).toMatchObject({
    authorization: `Basic ${btoa('pawl:a@b')}`,
    'content-type': 'application/json',
  });
});
