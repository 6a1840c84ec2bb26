import * as z from 'zod/mini';
import { parseDelimited } from '../text/delimited.ts';
import { UserError } from '../text/user-error.ts';

const sheetRowSchema = z.object({
  /** As a spreadsheet shows it. */
  number: z.int(),
  key: z.string(),
  cells: z.array(z.string()),
});
export type SheetRow = z.infer<typeof sheetRowSchema>;

export const sheetSchema = z.object({ name: z.string(), columns: z.array(z.string()), rows: z.array(sheetRowSchema) });
export type Sheet = z.infer<typeof sheetSchema>;

/** Cells stay text, without the spaces around them. The first column has the keys. */
export function parseSheet(text: string, name: string): Sheet {
  const table = parseDelimited(withoutFence(text), name);
  if (table.rows.length === 0) throw new UserError(`${name} has a header and no rows. Add one row for each task.`);
  const from = hasLineNumbers(table.columns, table.rows) ? 1 : 0;
  const rows = table.rows.map((written, index): SheetRow => {
    const cells = written.slice(from).map((cell) => cell.trim());
    return { number: table.rowNumbers[index] ?? 0, key: cells[0] ?? '', cells };
  });
  const numbers = new Map<string, number>();
  for (const { number, key } of rows) {
    if (key === '' || /\p{Cc}/u.test(key)) {
      const problem = key ? 'has a line break or a tab in it' : 'is empty';
      throw new UserError(`${name}, row ${number}: the first cell ${problem}. It names the row, so give it a key.`);
    }
    if (numbers.has(key))
      throw new UserError(
        `${name}, row ${number}: the key "${key}" is also that of row ${numbers.get(key)}. The first column must name each row once.`,
      );
    numbers.set(key, number);
  }
  return { name, columns: table.columns.slice(from), rows };
}

export function rowError({ name }: Sheet, { number, key }: Omit<SheetRow, 'cells'>, error: unknown): unknown {
  if (!(error instanceof UserError)) return error;
  return new UserError(`${name}, row ${number} (${key}): ${error.message}`, error.exitCode);
}

/** A table that was copied from a chat may still have its Markdown fence. Its lines stay, empty, for the rows' numbers. */
function withoutFence(text: string): string {
  const [, before, table] = /^(\s*)(?:`{3,}|~{3,})[\w ]*([\r\n].*[\r\n])(?:`{3,}|~{3,})\s*$/s.exec(text) ?? [];
  return table === undefined ? text : `${before}${table}`;
}

/** R and pandas number the rows in a column with no name. As keys, those would shift when a row is added. */
function hasLineNumbers(columns: string[], rows: string[][]): boolean {
  const first = rows[0]?.[0] === '0' ? 0 : 1;
  return columns.length > 1 && columns[0] === '' && rows.every(([cell], index) => cell === String(first + index));
}
