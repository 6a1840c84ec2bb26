export interface Column {
  name: string;
  /** Every cell is a number or is missing. */
  isNumeric: boolean;
  /** Its cells are addresses that we made, never the agent. */
  isLink?: boolean;
}

/** A table as the page holds it. Cells are as the file has them. */
export interface TableData {
  file: string;
  columns: Column[];
  rows: string[][];
  /** The significant digits to show of a fraction. */
  digits?: number | undefined;
}

export const pageRows = 15;

export function isMissing(cell: string): boolean {
  return /^\s*(|NA|N\/A|#N\/A|<NA>|NaN|NULL|None)\s*$/i.test(cell);
}

/** A comma is a decimal comma. */
export function isNumber(cell: string): boolean {
  return /^\s*[+−-]?((\d+([.,]\d*)?|[.,]\d+)(e[+-]?\d+)?|inf(inity)?)\s*$/i.test(cell);
}

/** NaN for anything but a number. */
export function numberOf(cell: string): number {
  if (!isNumber(cell)) return Number.NaN;
  return (
    Number(cell) ||
    Number(
      cell
        .replace('−', '-')
        .replace(',', '.')
        .replace(/inf(inity)?/i, 'Infinity'),
    )
  );
}

/** Only a fraction is rounded, and never in its whole part, so that counts and identifiers stay as written. */
export function shownCell(cell: string, { isNumeric }: Column, digits: number | undefined): string {
  const value = numberOf(cell);
  if (!digits || !isNumeric || !/[.,]/.test(cell) || !Number.isFinite(value)) return cell;
  const size = Math.abs(value);
  if (value === 0) return '0';
  const rounded = size < 1e-3 ? value.toExponential(digits - 1) : value.toPrecision(digits);
  const text = size >= 1 && rounded.includes('e') ? value.toFixed(0) : rounded;
  return cell.includes(',') ? text.replace('.', ',') : text;
}

/** A spreadsheet would run a cell that starts like a formula, so it gets an apostrophe. A number does not. */
export function csvOf({ columns, rows }: Pick<TableData, 'columns' | 'rows'>): string {
  const field = (cell: string): string => {
    const isFormula = /^([\t\r]|\s*[=+\-@＝＋－＠])/.test(cell) && !Number.isFinite(numberOf(cell));
    return `"${isFormula ? "'" : ''}${cell.replaceAll('"', '""')}"`;
  };
  return [columns.map(({ name }) => name), ...rows].map((cells) => `${cells.map(field).join(',')}\r\n`).join('');
}
