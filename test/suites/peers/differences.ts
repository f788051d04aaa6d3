export const knownDifferences: RegExp[] = [];
