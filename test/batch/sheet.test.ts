import { execFileSync } from 'node:child_process';
import fc from 'fast-check';
import Papa from 'papaparse';
import { expect, test } from 'vitest';
import { note } from '../../src/batches/ledger.ts';
import { parseSheet } from '../../src/batches/sheet.ts';
import { arrayLimitIn } from '../../src/batches/slurm-array.ts';
import { compileFlag, compileTemplate } from '../../src/batches/template.ts';
import { UserError } from '../../src/text/user-error.ts';

const seeded = { seed: 6, numRuns: 200 };

function prompts(text, template = '{{sample}}: {{dose}}') {
  const sheet = parseSheet(text, 's.csv');
  const fill = compileTemplate(template, '--prompt', sheet);
  return sheet.rows.map(({ key, cells }) => [key, fill(cells)]);
}

test.each(
  Object.entries({
    clean: 'sample,dose\n007,1.10\n1e3,x y\n',
    semicolons: 'sample;dose\n007;1.10\n1e3;x y',
    tabs: 'sample\tdose\n007\t1.10\n1e3\tx y\n',
    'a BOM and CRLF': '\ufeffsample,dose\r\n007,1.10\r\n1e3,x y\r\n',
    'empty rows': '\n,\nsample,dose\n\n007,1.10\n,\n1e3,x y\n , \n',
    'a title': 'Study 42\n\nsample;dose\n007;1.10\n1e3;x y\n',
    'a title from a spreadsheet': 'Study 42,\n,\nsample,dose\n007,1.10\n1e3,x y\n',
    'a title with a comma': 'Study 42, March\nsample\tdose\n007\t1.10\n1e3\tx y\n',
    'two titles': 'Study 42\nExported in March\nsample\tdose\n007\t1.10\n1e3\tx y\n',
    'a Markdown fence': '```csv\nsample,dose\n007,1.10\n1e3,x y\n```\n',
    'a fence after a BOM, and CRLF': '\ufeff~~~\r\nsample\tdose\r\n007\t1.10\r\n1e3\tx y\r\n~~~',
    'spaces and letter case': ' Sample ,DOSE\u00a0\n 007 , 1.10\n1e3,x y \n',
    "R's row numbers": '"","sample","dose"\n"1","007","1.10"\n"2","1e3","x y"\n',
    "pandas' index": ',sample,dose\n0,007,1.10\n1,1e3,x y\n',
  }),
)('a sheet with %s gives the same tasks', (_, text) => {
  expect(prompts(text)).toEqual([
    ['007', '007: 1.10'],
    ['1e3', '1e3: x y'],
  ]);
});

test.each([
  ['sample,dose\na,1\n\na ,2', /row 4: the key "a" is also that of row 2/],
  ['```\nsample,dose\na,1\na,2\n```', /row 4: the key "a" is also that of row 3/],
  ['sample,dose\n,1', /row 2: the first cell is empty/],
  ['sample,dose\n', /a header and no rows/],
  ['sample,dose\na,1\nb,1,5', /3 cells in row 3/],
  ['sample,dose,Dose \na,1,2', /Two columns are named "DOSE"/, '{{DOSE}}'],
  ['sample,dose\na,1', /names the column "dos"/, '{{#if sample}}{{else}}{{dos}}{{/if}}'],
  ['sample,dose\na,1', /names the column "constructor"/, '{{constructor}}'],
  ['sample,dose\na,1', /line 2: a template may hold only/, '\n{{#each sample}}{{/each}}'],
  ['sample,dose\na,1', /is not a template/, '{{sample'],
])('%j is refused with %s', (text, message, template) => {
  expect(() => prompts(text, template)).toThrow(message);
});

test('a template takes the names that people give to columns', () => {
  const template = '{{Sample ID}} {{dose.mg}} {{[n (all)]}} {{#if note}}{{note}}{{else}}none{{/if}} \\{{x}}';
  expect(prompts('Sample ID,dose.mg,n (all),note\na,1,2,\nb,3,4,<{{x}}&', template)).toEqual([
    ['a', 'a 1 2 none {{x}}'],
    ['b', 'b 3 4 <{{x}}& {{x}}'],
  ]);
});

test('any cell reaches the prompt as it was saved', () => {
  const cell = fc.string({ unit: fc.constantFrom(...'ab07 ,;\t\n"\'{}\\$é') }).map((text) => text.trim());
  const property = fc.property(
    fc.array(cell, { minLength: 1 }),
    fc.constantFrom(',', ';', '\t'),
    (cells, delimiter) => {
      const text = Papa.unparse([['sample', 'dose'], ...cells.map((dose, index) => [`0${index}`, dose])], {
        delimiter,
      });
      expect(prompts(text, '{{dose}}')).toEqual(cells.map((dose, index) => [`0${index}`, dose]));
    },
  );
  fc.assert(property, seeded);
});

const oneColumn = { name: 's.csv', columns: ['x'], rows: [] };

test('a cell in a command is refused, or is one word inside any quotes', () => {
  const fill = compileFlag('--check', `printf '%s\\n' {{x}} '{{x}}' "{{x}}"; sh -c 'echo {{x}}'`, oneColumn, false);
  const cells = fc.sample(
    fc.string({ unit: fc.constantFrom(...'abé07._/:@%+- ;$`\'"\\*~#&|(\n'), maxLength: 3 }),
    seeded,
  );
  const accepted = cells.filter((cell) => {
    try {
      return fill([cell]);
    } catch (error) {
      expect(error).toBeInstanceOf(UserError);
      return false;
    }
  });
  expect(accepted.length).toBeGreaterThan(10);
  const output = execFileSync('sh', ['-c', accepted.map((cell) => fill([cell])).join('\n')], { encoding: 'utf8' });
  expect(output).toBe(accepted.map((cell) => `${cell}\n`.repeat(4)).join(''));
});

test.each([
  ['--input', '/data/{{x}}', '', /is empty/],
  ['--input', '/data/{{x}}', '../etc', /would not lead into/],
  ['--output', 'out/{{x}}', '.', /would not lead into/],
  ['--bind', '{{x}}', '/data:/data:rw', /has a colon/],
  ['--engine-arg', '{{x}}', '--privileged', /as a flag/],
  ['--env', '{{x}}', 'HOME', /only its value/],
])('%s %s refuses the cell %j', (flag, source, cell, message) => {
  expect(() => compileFlag(flag, source, oneColumn, false)([cell])).toThrow(message);
});

test('a batch stops at five like failures in a row, and not before', () => {
  const outcomes = fc.array(fc.constantFrom('done', 'failed', 'failed', 'failed', 'impossible', 'interrupted'), {
    maxLength: 30,
    size: 'max',
  });
  const property = fc.property(outcomes, (ended) => {
    const { stop } = ended.reduce((ledger, outcome) => note(ledger, { type: 'ended', outcome, summary: '' }), {
      spentUsd: 0,
    });
    const counted = ended.filter((outcome) => outcome !== 'interrupted').join(' ');
    expect(stop !== undefined).toBe(/(failed ?){5}|(impossible ?){5}/.test(counted));
  });
  fc.assert(property, seeded);
});

test("an array keeps to both of a site's limits", () => {
  expect(arrayLimitIn('MaxArraySize = 1001\nSchedulerParameters = defer')).toBe(1001);
  expect(arrayLimitIn('MaxArraySize = 1001\nSchedulerParameters = defer,max_array_tasks=50')).toBe(50);
  expect(() => arrayLimitIn('MaxArraySize = 0')).toThrow(/no job arrays/);
});
