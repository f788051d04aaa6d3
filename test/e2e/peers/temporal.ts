// Temporal's production server on PostgreSQL, on a machine of their own.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Connection } from '@temporalio/client';
import { load } from 'js-yaml';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { startMachine } from '../../support/node/machine.js';
import { librariesIn, type Programs, unpackDebian } from '../../support/node/programs.js';
import { binary, source } from './peers.js';

const databases = ['temporal', 'visibility'];

/** The dynamic configuration that `docker-compose.yml` gives Temporal. */
export const composeSettings = async (): Promise<string> =>
  load(await readFile('docker-compose.yml', 'utf8')).configs.temporal.content;

function configOf(settingsFile: string) {
  const store = (databaseName: string) => ({
    sql: {
      ...{ pluginName: 'postgres12', databaseName, user: 'temporal' },
      ...{ connectAddr: `${loopback}:5432`, connectProtocol: 'tcp', maxConns: 20, maxIdleConns: 20 },
    },
  });
  const service = (grpcPort: number) => ({
    rpc: { grpcPort, membershipPort: grpcPort - 300, bindOnLocalHost: true },
  });
  const active = { enabled: true, initialFailoverVersion: 1, rpcAddress: `${loopback}:7233` };
  return {
    log: { stdout: true, level: 'warn' },
    persistence: {
      ...{ defaultStore: 'temporal', visibilityStore: 'visibility', numHistoryShards: 4 },
      datastores: { temporal: store('temporal'), visibility: store('visibility') },
    },
    global: { membership: { broadcastAddress: loopback } },
    services: {
      frontend: service(7233),
      history: service(7234),
      matching: service(7235),
      worker: service(7239),
    },
    clusterMetadata: {
      ...{ failoverVersionIncrement: 10, masterClusterName: 'active', currentClusterName: 'active' },
      clusterInformation: { active },
    },
    dynamicConfigClient: { filepath: settingsFile, pollInterval: '10s' },
  };
}

export async function startProductionTemporal(programs: Programs, settings: string) {
  const debian = await unpackDebian('postgresql', ['postgresql-15', 'postgresql-client-15']);
  const machine = await startMachine(programs);
  const env = { LD_LIBRARY_PATH: librariesIn(debian).join(':'), LC_ALL: 'C' };
  const postgres = (program: string, ...args: string[]) => [
    ...['--reuid=nobody', '--regid=nogroup', '--clear-groups'],
    ...[join(debian, 'usr/lib/postgresql/15/bin', program), ...args],
  ];
  const data = '/var/lib/postgresql';
  await machine.run('install', ['-d', '-o', 'nobody', data]);
  await machine.run('setpriv', postgres('initdb', '-D', data, '-U', 'temporal', '-A', 'trust'), { env });
  await machine
    .start('postgres', 'setpriv', postgres('postgres', '-D', data, '-k', data, '-c', 'fsync=off'), env)
    .waitUntil(() =>
      machine.run('setpriv', postgres('pg_isready', '-h', loopback), { env }).then(() => true),
    );

  for (const name of databases) {
    const schema = source('temporal', `schema/postgresql/v12/${name}/versioned`);
    const where = ['--plugin', 'postgres12', '--ep', loopback, '-p', '5432', '-u', 'temporal', '--db', name];
    for (const step of [['create'], ['setup-schema', '-v', '0.0'], ['update-schema', '-d', schema]])
      await machine.run(binary('temporal-sql-tool'), [...where, ...step]);
  }
  const config = JSON.stringify(configOf(await machine.write('settings.yaml', settings)));
  const args = ['--allow-no-auth', '--config-file', await machine.write('temporal.yaml', config), 'start'];
  const server = machine.start('temporal', binary('temporal-server'), args);
  const port = await machine.reach(7233);
  const address = `${loopback}:${port}`;
  const connection = Connection.lazy({ address });
  await server.waitUntil(() => connection.workflowService.getSystemInfo({}).then(() => true));

  return {
    ...{ port, address, connection },
    async addNamespace() {
      const namespace = `fleet-${crypto.randomUUID().slice(0, 8)}`;
      const retention = { workflowExecutionRetentionPeriod: { seconds: 86_400 } };
      await connection.workflowService.registerNamespace({ namespace, ...retention });
      await server.waitUntil(() =>
        connection.workflowService.countWorkflowExecutions({ namespace }).then(() => true),
      );
      return namespace;
    },
    /** Its schedules would go on firing. */
    deleteNamespace: (namespace: string) => connection.operatorService.deleteNamespace({ namespace }),
    async stop() {
      await connection.close();
      await machine.stop();
    },
  };
}
