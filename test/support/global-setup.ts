import { findBinaries } from '../../src/sandbox/host/binaries.js';
import { buildIfStale } from './build.js';

export default async function setUp() {
  buildIfStale();
  await findBinaries({ progress: console.log });
}
