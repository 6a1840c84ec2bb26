import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sandboxPaths } from '../../src/schema/sandbox-paths.ts';
import { run, type Step, say } from '../../test/support/scripted-model.ts';
import { exampleDirectory } from './example-task.ts';

const analysis = join(exampleDirectory, 'analysis');
const inOutput = 'cd /data/output/results';
const bun = `${sandboxPaths.runtime}/bin/bun`;

/** Has the agent write the example's scripts and run them. It carries code, and no result. */
export function modelScript(): Step[] {
  const files = readdirSync(analysis, { recursive: true, encoding: 'utf8' }).filter((name) => name.endsWith('.ts'));
  const scripts = files.filter((name) => /^\d/.test(name)).sort();
  const reportScript = scripts.pop();
  const write = (name: string): string => `cat > ${name} <<'END'\n${readFileSync(join(analysis, name), 'utf8')}END`;
  return [
    run('head -n 10 /data/input/data/penguins.json'),
    run([`${inOutput} && mkdir -p lib`, ...files.sort().map(write)].join('\n')),
    ...scripts.map((name) => run(`${inOutput} && ${bun} ${name}`)),
    run(`${inOutput} && finding=$(${bun} ${reportScript}) && codeflower done "$finding (Scripted model.)"`),
    say('That is the end of the script.'),
  ];
}
