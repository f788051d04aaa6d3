export type { RegistryAuth } from './gate.js';
export { type ModuleContent, type PublishedModule, publishModule } from './publish-module.js';
export { type RegistryFault, type RegistryOptions, type StandInRegistry, startRegistry } from './server.js';
