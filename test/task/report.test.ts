import { lstatSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run, say } from '../support/scripted-model.ts';
import { finish, newUser } from '../support/task.ts';

const svg = '<svg xmlns="http://www.w3.org/2000/svg"/>';
const claim = (before) => run(`cd $CODEFLOWER_REPORT; ${before}; codeflower done 'Sum <b>mary'`);

test('Markdown files and their pictures become one page, in which all text stays text', async () => {
  const sections = `printf '\\xef\\xbb\\xbf# Second\\r\\n\\r\\n<script>alert(1)</script> [x](javascript:alert(1))' > 10-b.md; echo 'First ![Plot](</data/output/out/my plöt.svg>)' > 2-a.md`;
  const user = await newUser([claim(`echo -n '${svg}' > '/data/output/out/my plöt.svg'; ${sections}`)]);
  const ended = await user.task('-o', 'out', 'Task <img src=x>');
  expect(ended.code, ended.output).toBe(0);
  const page = user.read('out/report.html');
  expect(page).toMatch(/Sum &lt;b&gt;mary.*First.*<h1>Second<\/h1>.*&lt;script&gt;.*Task &lt;img/s);
  expect(page).toContain(`src="data:image/svg+xml;base64,${btoa(svg)}"`);
  expect(page).not.toMatch(/<script|href="javascript/);
});

test.each([
  ['missing', 'true', /The report is missing/],
  ['only a heading', 'echo "# Findings" > 1.md', /The report is empty/],
  ['short of a picture', 'printf "Text\\n\\n![a](gone.png)" > 1.md', /1.md:3: the picture gone.png/],
  ['using the web', 'echo "![a](https://example.org/a.png)" > 1.md', /it is not a file/],
  ['too long to parse in passing', 'seq 100000 > 1.md', /over 300 kB/],
  ['a named pipe', 'mkfifo 1.md', /not a plain file/],
  ['a link to a file of the host', 'ln -s $HOST_FILE 1.md', /1.md cannot be read/],
])('a report that is %s fails the task', async (_, before, problem) => {
  const user = await newUser([claim(before), say('I stop here.')]);
  const ended = await user.task(
    '--max-rounds',
    '1',
    '--env',
    `HOST_FILE=${user.write('private.md', 'Private words')}`,
    '-o',
    'out',
    'x',
  );
  expect([ended.code, ended.result.outcome], ended.output).toEqual([2, 'report_failed']);
  expect(user.model.requests[1].text).toMatch(problem);
  expect(user.read('out/report.html')).toContain('Not done: the report failed its check');
  expect(user.read('out/report.html')).not.toContain('Private words');
});

test('a report that is deleted after the claim costs a round', async () => {
  const user = await newUser([finish()[0], run('rm $CODEFLOWER_REPORT/01.md'), say('Done.'), ...finish()]);
  expect((await user.task('x')).result).toMatchObject({ outcome: 'done', rounds: 2 });
  expect(user.model.requests[3].text).toMatch(/not accepted.*The report is missing/);
});

test('--skip-report asks for none and writes none', async () => {
  const user = await newUser([run('codeflower done ok')]);
  const ended = await user.task('--skip-report', '-o', 'out', 'x');
  expect([ended.code, ended.result.report, user.list('out')]).toEqual([0, null, []]);
  expect(user.model.requests[0].text).not.toContain('Write the report as you go');
});

test('another report.html is kept, and a link in its place is not followed', async () => {
  const user = await newUser([...finish(), run('ln -sf $HOST_FILE /data/output/out/report.html'), ...finish()]);
  user.write('out/report.html', 'mine');
  const first = await user.task('--env', `HOST_FILE=${user.write('thesis', 'untouched')}`, '-o', 'out', 'x');
  expect(first.stdout).toContain(`kept as ${user.path('out/report.earlier-1.html')}`);
  expect((await user.task('--continue', 'last')).code).toBe(0);
  expect([user.read('out/report.earlier-1.html'), user.read('thesis')]).toEqual(['mine', 'untouched']);
  expect(lstatSync(user.path('out/report.html')).isFile()).toBe(true);
});
