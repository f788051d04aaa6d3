import type { Command } from 'commander';
import { receiveSnapshot, type ReceiverOptions } from '../lib/etcd/transfer.js';

export function define(command: Command): void {
  command
    .requiredOption('--id <id>', 'the restore')
    .requiredOption('--file <file>', 'where to write the database')
    .requiredOption('--data-dir <dir>', "etcd's data, which is set aside once the snapshot is whole")
    .requiredOption('--listen-client-urls <url>', 'where to listen')
    .requiredOption('--cert-file <file>', "etcd's certificate")
    .requiredOption('--key-file <file>', 'its key')
    .requiredOption('--trusted-ca-file <file>', "the CAs of etcd's clients")
    .action((options: ReceiverOptions) => {
      // A container's first process ignores a signal that it has no handler for.
      process.once('SIGTERM', () => process.exit(1));
      return receiveSnapshot(options);
    });
}
