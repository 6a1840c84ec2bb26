import type { Bird, Slope } from './tables.ts';

/** Least squares of depth on length, with an intercept for each group and one slope for all, and its 95% interval. */
export function fitSlope(groups: Bird[][]): Omit<Slope, 'model' | 'kind'> {
  const centred = groups.flatMap((birds) => {
    const centre = centreOf(birds);
    return birds.map(({ length, depth }) => ({ x: length - centre.length, y: depth - centre.depth }));
  });
  const spread = sum(centred.map(({ x }) => x * x));
  const slope = sum(centred.map(({ x, y }) => x * y)) / spread;
  const freedom = centred.length - groups.length - 1;
  const variance = sum(centred.map(({ x, y }) => (y - slope * x) ** 2)) / freedom;
  const margin = criticalT(freedom) * Math.sqrt(variance / spread);
  return { n: centred.length, slope, low: slope - margin, high: slope + margin };
}

export function centreOf(birds: Bird[]): { length: number; depth: number } {
  return { length: mean(birds.map(({ length }) => length)), depth: mean(birds.map(({ depth }) => depth)) };
}

export function standardDeviation(values: number[]): number {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1));
}

function mean(values: number[]): number {
  return sum(values) / values.length;
}

function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

/** Student's 97.5% point as a series around the normal one, good to three decimals from 30 degrees of freedom. */
function criticalT(freedom: number): number {
  const z = 1.959964;
  return z + (z ** 3 + z) / (4 * freedom) + (5 * z ** 5 + 16 * z ** 3 + 3 * z) / (96 * freedom ** 2);
}
