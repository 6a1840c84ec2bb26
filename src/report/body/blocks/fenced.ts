import { posix } from 'node:path';
import { formatBytes, formatCount } from '../../../text/wording.ts';
import { type Block, BlockError, type Draft } from '../draft.ts';
import { escaped } from '../html.ts';
import { chartBlock, explorerBlock } from './chart.ts';
import { Fields } from './fields.ts';
import { needOf } from './picture.ts';
import { tableBlock } from './table.ts';

const blocks = new Map<string, (draft: Draft, text: string) => Block>(
  Object.entries({
    table: tableBlock,
    chart: chartBlock,
    explorer: explorerBlock,
    numbers: numbersBlock,
    script: scriptBlock,
  }),
);
/** Some of the highlighter's patterns are slow on a long text. */
const highlightLimit = 100_000;

/** A fence is one of our blocks, or else code. */
export function fencedBlock(draft: Draft, info: string, text: string): Block {
  const name = /^[\s{.]*([\w+#-]+)/.exec(info)?.[1]?.toLowerCase() ?? '';
  const isMeantAsBlock = !blocks.has(name) && !/^(ya?ml|te?xt|)$/.test(name) && /^file: \S+\.\w+$/m.test(text);
  if (isMeantAsBlock && /^([\w-]+:.*\n|\n)+$/.test(text))
    throw new BlockError(`"${name}" is no block. Use ${[...blocks.keys()].join(', ')}, or ![caption](path).`, 0);
  return blocks.get(name)?.(draft, text) ?? { render: async () => ({ html: await codeElement(text, name) }) };
}

function numbersBlock(draft: Draft, text: string): Block {
  const numbers = text.split('\n').flatMap((line, index) => {
    if (!line.trim()) return [];
    const [value = '', ...rest] = line.split('|');
    const label = rest.join('|').trim();
    if (!value.trim() || !label)
      throw new BlockError('write a headline number as "VALUE | what it counts".', index + 1);
    return { value: value.trim(), label };
  });
  draft.numbers = draft.numbers.concat(numbers);
  const items = numbers.map(({ value, label }) => `<li><b>${escaped(value)}</b> ${escaped(label)}</li>`);
  return { render: () => ({ html: `<ul class="numbers">${items.join('')}</ul>` }) };
}

function scriptBlock(draft: Draft, text: string): Block {
  const need = needOf(draft, new Fields(text, ['file']).required('file').value, 'head');
  return {
    need,
    async render(file) {
      const script = file.text();
      const lines = formatCount(script.trimEnd().split('\n').length, 'line');
      const extent = file.isWhole ? lines : `the first ${lines} of ${formatBytes(file.size)}`;
      const code = await codeElement(script, posix.extname(file.path).slice(1));
      return {
        html: `<details class="script"><summary><code>${escaped(posix.basename(file.path))}</code> ${extent}</summary>${code}</details>`,
      };
    },
  };
}

async function codeElement(code: string, language: string): Promise<string> {
  const isWorthIt = language !== '' && code.length <= highlightLimit;
  const highlighter = isWorthIt ? (await import('highlight.js/lib/common')).default : undefined;
  const html = highlighter?.getLanguage(language) ? highlighter.highlight(code, { language }).value : escaped(code);
  return `<pre tabindex="0"><code>${html}</code></pre>`;
}
