import { formatCount } from '../../../text/wording.ts';
import { type Column, pageRows, shownCell, type TableData } from '../../shared/cells.ts';
import { dataElement, escaped } from '../html.ts';

/** Only the first page is HTML. The script draws the others from the data, so that many tables open at once. */
export function tableHtml(data: TableData): string {
  const { columns, rows, digits } = data;
  const aligned = (column: Column): string => (column.isNumeric ? ' class="number"' : '');
  const content = (cell: string, column: Column): string =>
    column.isLink && cell ? `<a href="${escaped(cell)}">open</a>` : escaped(shownCell(cell, column, digits));
  const head = columns.map((column) => `<th${aligned(column)}>${escaped(column.name || 'row')}</th>`);
  const body = rows.slice(0, pageRows).map((cells) => {
    const shown = columns.map((column, at) => `<td${aligned(column)}>${content(cells[at] ?? '', column)}</td>`);
    return `<tr>${shown.join('')}</tr>`;
  });
  const count = formatCount(rows.length, 'row');
  const extent = rows.length > pageRows ? `The first ${pageRows} of ${count}` : count;
  return `<div class="data" data-rows="${rows.length}">${dataElement(data)}<div class="scroll" tabindex="0"><table><thead><tr>${head.join('')}</tr></thead><tbody>${body.join('')}</tbody></table></div><div class="tools"><output>${extent}</output></div></div>`;
}
