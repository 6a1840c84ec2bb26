/** Aligned lines. In a terminal the last column is cut at the edge, so that a row stays one line. */
export function columns(rows: string[][], width = process.stdout.columns || Infinity): string {
  const widths = (rows[0] ?? []).map((_, index) =>
    rows.reduce((most, row) => Math.max(most, row[index]?.length ?? 0), 0),
  );
  return rows
    .map((row) => {
      const start = row.slice(0, -1).reduce((line, cell, index) => `${line}${cell.padEnd(widths[index] ?? 0)}  `, '');
      const last = row.at(-1) ?? '';
      const room = Math.max(12, width - start.length);
      return `${start}${last.length > room ? `${last.slice(0, room - 1)}…` : last}`.trimEnd();
    })
    .join('\n');
}
