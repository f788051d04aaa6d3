/** A test's setting from the environment. */
export function wholeNumberFrom(name: string, otherwise: number) {
  const text = process.env[name];
  if (text && !/^\d+$/.test(text)) throw new Error(`${name} must be a whole number, not "${text}"`);
  return text ? Number(text) : otherwise;
}
