import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run, type Step, say } from '../../test/support/scripted-model.ts';
import type { Example } from './examples.ts';

const inOutput = 'cd /data/output/results';

/** Has the agent write the example's scripts and run them. It carries code, and no result. */
export function modelScript({ directory, data, interpreter }: Example): Step[] {
  const analysis = join(directory, 'analysis');
  const files = readdirSync(analysis, { recursive: true, encoding: 'utf8' }).filter((name) => name.includes('.'));
  const scripts = files.filter((name) => /^\d/.test(name)).sort();
  const reportScript = scripts.pop();
  const write = (name: string): string => `cat > ${name} <<'END'\n${readFileSync(join(analysis, name), 'utf8')}END`;
  return [
    run(`head -c 300 /data/input/data/${data}`),
    run([`${inOutput} && mkdir -p lib`, ...files.sort().map(write)].join('\n')),
    ...scripts.map((name) => run(`${inOutput} && ${interpreter} ${name}`)),
    run(`${inOutput} && finding=$(${interpreter} ${reportScript}) && codeflower done "$finding (Scripted model.)"`),
    say('That is the end of the script.'),
  ];
}
