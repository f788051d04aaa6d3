/**
 * A period for sweeps that a test does not want. Temporal counts intervals from 1970 and not from a
 * schedule's creation, so an hourly sweep would fall into any test that runs on the hour.
 */
export const noSweep = '8760h';
