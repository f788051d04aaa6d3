/** A keyed digest of an object as it was shipped. It lets metadata alone show which content a cluster holds. */
export const contentAnnotation = 'pawl.dev/content';
