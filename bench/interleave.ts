/** Runs every case once a pass, so that a slow minute hits them all. Each pass starts one case later than the last. */
export async function interleave<Case, Sample>(
  cases: Case[],
  passes: number,
  measure: (chosen: Case) => Promise<Sample>,
): Promise<Sample[]> {
  const samples: Sample[] = [];
  for (let pass = 0; pass < passes; pass++) {
    const first = pass % cases.length;
    for (const chosen of [...cases.slice(first), ...cases.slice(0, first)]) samples.push(await measure(chosen));
  }
  return samples;
}

export function median(values: number[]): number | undefined {
  const sorted = values.toSorted((a, b) => a - b);
  const [low, high] = [Math.floor, Math.ceil].map((round) => sorted[round((sorted.length - 1) / 2)]);
  return low === undefined || high === undefined ? undefined : (low + high) / 2;
}
