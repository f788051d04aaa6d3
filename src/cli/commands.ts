import type { CommandEntry } from './command-entry.js';

export const commands: CommandEntry[] = [
  { name: 'run', summary: 'Run a worker and a starter in one process', load: () => import('./run.js') },
  { name: 'worker', summary: 'Run workflows and their activities', load: () => import('./worker.js') },
  { name: 'starter', summary: 'Watch for changes and start workflows', load: () => import('./starter.js') },
  {
    name: 'install',
    summary: "Apply Pawl's CRDs, and create the namespace kcp-system if it is absent",
    load: () => import('./install.js'),
  },
  {
    name: 'status',
    summary: "List objects and their state, or show one object's steps",
    load: () => import('./status.js'),
  },
  {
    name: 'modules',
    summary: 'Count the clusters that run each module version, or list them',
    load: () => import('./modules.js'),
  },
  {
    name: 'dashboard',
    summary: 'Serve a read-only page of the fleet, its versions, rollouts and failures',
    load: () => import('./dashboard.js'),
  },
  {
    name: 'retry',
    summary: 'Skip a backoff, release a hold, or start a run',
    load: () => import('./retry.js'),
  },
  {
    name: 'cancel',
    summary: "Stop an object's run and hold it until a retry or a change",
    load: () => import('./cancel.js'),
  },
  {
    name: 'hold',
    summary: 'Leave an object alone, idle or not, until a retry or an expiry',
    load: () => import('./hold.js'),
  },
  {
    name: 'pin',
    summary: "Keep one cluster's module at its version, or list the pins",
    load: () => import('./pin.js'),
  },
  {
    name: 'unpin',
    summary: 'Let a pinned module change its version again',
    load: () => import('./unpin.js'),
  },
  {
    name: 'history',
    summary: 'List past operations, with their triggers, authors and version changes',
    load: () => import('./history.js'),
  },
  {
    name: 'doctor',
    summary: 'Check what Pawl depends on, and say what to fix',
    load: () => import('./doctor.js'),
  },
  {
    name: 'rights',
    summary: 'Print the roles that a service account needs, for "kubectl apply -f -"',
    load: () => import('./rights.js'),
  },
  {
    name: 'rollout',
    summary: "Follow and steer a module version's way through the fleet",
    load: () => import('./rollout.js'),
  },
  {
    name: 'plan',
    summary: 'Show what would change on a cluster or the fleet, or with a new module version or policy',
    load: () => import('./plan.js'),
  },
  {
    name: 'module',
    summary: 'Publish a module version',
    load: () => import('./module.js'),
  },
  {
    name: 'migrate',
    summary: 'Move Kymas or packages to Pawl, or back to Lifecycle Manager or Crossplane',
    load: () => import('./migrate.js'),
  },
  {
    name: 'freeze',
    summary: 'Stop all changes of module versions, or all writes',
    load: () => import('./freeze.js'),
  },
  { name: 'unfreeze', summary: 'End the freeze', load: () => import('./unfreeze.js') },
  {
    name: 'sandbox',
    summary: 'Run Pawl against local servers, with a demo fleet',
    load: () => import('./sandbox.js'),
  },
  {
    name: 'kubeconfig',
    summary: 'Print a short-lived kubeconfig for a shoot',
    load: () => import('./kubeconfig.js'),
  },
  {
    name: 'join',
    summary: 'Print a script that makes a machine a node of a shoot',
    load: () => import('./join.js'),
  },
  {
    name: 'snapshots',
    summary: "List, take and restore a shoot's snapshots",
    load: () => import('./snapshots.js'),
  },
  {
    name: 'receive-snapshot',
    summary: "Take a snapshot into etcd's pod; a restore runs it there",
    load: () => import('./receive-snapshot.js'),
  },
  {
    name: 'completion',
    summary: 'Print the completion script for bash, zsh or fish',
    load: () => import('./completion.js'),
  },
];
