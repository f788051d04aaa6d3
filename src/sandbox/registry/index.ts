export { type ModuleContent, type PublishedModule, publishModule } from './publish-module.js';
export { type StandInRegistry, startRegistry } from './server.js';
