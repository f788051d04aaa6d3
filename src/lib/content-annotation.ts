/** Holds a keyed digest of an object as shipped, so metadata alone shows which content a cluster has. */
export const contentAnnotation = 'pawl.dev/content';
