// Carries TCP connections between a machine and this one's loopback, which share no link. A listening socket
// stays in the network namespace that made it, so each side serves sockets that the other has opened.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { pipeline } from 'node:stream';

export async function listen(port, host) {
  const server = createServer();
  await once(server.listen(port, host), 'listening');
  return server;
}

export function relayTo(target) {
  return (socket) => {
    socket.allowHalfOpen = true;
    socket.setNoDelay();
    pipeline(socket, connect({ ...target, allowHalfOpen: true, noDelay: true }), socket, () => {});
  };
}

// As a process, it is the machine's side.
if (process.argv[2] === 'inside') {
  process.on('disconnect', () => process.exit());
  process.on('message', async ({ target, port }, server) => {
    if (server) {
      server.on('connection', relayTo(target));
      return process.send({});
    }
    const opened = await listen(port, '0.0.0.0');
    process.send({}, opened, () => opened.close());
  });
}
