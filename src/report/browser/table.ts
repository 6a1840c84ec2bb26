import { csvOf, isMissing, numberOf, pageRows, shownCell, type TableData } from '../shared/cells.ts';
import { all, dataOf, element } from './elements.ts';
import { keyOf, recall, remember } from './memory.ts';

interface View {
  filter: string;
  sort?: { column: number; direction: number };
  page: number;
}

/** Adds sorting, a filter, pages and a download. The data are parsed at their first use. */
export function enliveTable(block: HTMLElement): void {
  const key = keyOf(block);
  const earlier = recall<View>(key);
  let view: View = earlier ?? { filter: '', page: 0 };
  let parsed: TableData | undefined;
  const data = (): TableData => (parsed ??= dataOf<TableData>(block));
  const change = (changes: Partial<View>): void => {
    view = { ...view, page: 0, ...changes };
    remember(key, view);
    draw();
  };
  const headers = all('th', block);
  for (const [column, header] of headers.entries()) {
    const onclick = (): void =>
      change({ sort: { column, direction: view.sort?.column === column ? -view.sort.direction : 1 } });
    header.replaceChildren(element('button', { onclick }, header.textContent ?? ''));
  }
  const filter = element('input', {
    type: 'search',
    placeholder: 'Filter',
    ariaLabel: 'Filter the rows',
    value: view.filter,
  });
  filter.oninput = () => change({ filter: filter.value });
  const [back, next] = [-1, 1].map((step) =>
    element(
      'button',
      { disabled: step < 0, onclick: () => change({ page: view.page + step }) },
      step < 0 ? 'Previous' : 'Next',
    ),
  ) as [HTMLButtonElement, HTMLButtonElement];
  const save = element(
    'button',
    { onclick: () => download({ ...data(), rows: rowsIn(data(), view) }) },
    'Download CSV',
  );
  const count = Number(block.dataset.rows);
  all('.tools', block)[0]?.append(...(count > 5 ? [filter] : []), ...(count > pageRows ? [back, next] : []), save);

  function draw(): void {
    const { columns, digits } = data();
    const rows = rowsIn(data(), view);
    const start = Math.min(view.page, Math.floor(Math.max(rows.length - 1, 0) / pageRows)) * pageRows;
    const shown = rows.slice(start, start + pageRows);
    const cellsOf = (cells: string[]): HTMLElement[] =>
      columns.map((column, at) =>
        element(
          'td',
          { className: column.isNumeric ? 'number' : '' },
          column.isLink && cells[at]
            ? element('a', { href: cells[at] }, 'open')
            : shownCell(cells[at] ?? '', column, digits),
        ),
      );
    all('tbody', block)[0]?.replaceChildren(...shown.map((cells) => element('tr', {}, ...cellsOf(cells))));
    for (const [column, header] of headers.entries())
      header.ariaSort = view.sort?.column !== column ? null : view.sort.direction > 0 ? 'ascending' : 'descending';
    back.disabled = start === 0;
    next.disabled = start + pageRows >= rows.length;
    const [from, to, total] = [start + 1, start + shown.length, rows.length].map((number) =>
      number.toLocaleString('en'),
    );
    const extent =
      rows.length > 0 ? `Rows ${from}–${to} of ${total}${view.filter ? ' that match' : ''}` : 'No row matches';
    all('output', block)[0]?.replaceChildren(extent);
  }
  if (earlier) draw();
}

/** A filter's words must all be in the row. Missing values sort last, either way. */
function rowsIn({ rows, columns }: TableData, { filter, sort }: View): string[][] {
  const words = filter.toLowerCase().split(/\s+/).filter(Boolean);
  const matching = rows.filter((cells) => words.every((word) => cells.join('\n').toLowerCase().includes(word)));
  if (!sort) return matching;
  const { compare } = new Intl.Collator(undefined, { numeric: true });
  const isNumeric = columns[sort.column]?.isNumeric;
  return matching
    .map((cells) => ({ cells, text: cells[sort.column] ?? '' }))
    .map((row) => ({ ...row, number: numberOf(row.text), last: Number(isMissing(row.text)) }))
    .sort(
      (a, b) => a.last - b.last || sort.direction * (isNumeric ? a.number - b.number || 0 : compare(a.text, b.text)),
    )
    .map(({ cells }) => cells);
}

function download(table: TableData): void {
  // Excel reads UTF-8 only after a byte order mark.
  const href = URL.createObjectURL(new Blob(['\ufeff', csvOf(table)], { type: 'text/csv' }));
  element('a', { href, download: `${table.file.replace(/\.\w+$/, '')}.csv` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
