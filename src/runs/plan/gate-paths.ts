import { posix } from 'node:path';
import type { RunPlan } from './plan-schema.ts';

const tokenPattern = /(?:'[^']*'|"[^"]*"|[^\s;&|()'"])+|[;&|()\n]/g;
const separator = /^[;&|()\n]$/;
/** What may stand before a program. */
const prefix = /^(\w+=.*|env|exec|time|timeout|\d+[smh]?|if|then|else|do|[!{]|-.*)$/s;
const shell = /^(\/.*\/)?(ba|da|z)?sh$|^(source|\.)$/;

/** What checks get from the base commit: the paths that the plan names, and each script that a check starts. */
export function gatePaths(plan: RunPlan, checks: string[]): string[] {
  const paths = [...(plan.from_base ?? []), ...checks.flatMap((check) => scriptsIn(check, '.'))];
  return [...new Set(paths.map((path) => posix.normalize(path).replace(/\/$/, '')))];
}

/** Follows lists, pipes, `cd` and `sh -c`. It expands nothing, so it misses a script that a variable names. */
function scriptsIn(line: string, start: string): string[] {
  const scripts: string[] = [];
  const outer: string[] = [];
  let [folder, words] = [start, [] as string[]];
  const located = (path: string): string => (path.startsWith('/') ? path : posix.join(folder, path));
  for (const token of [...(line.match(tokenPattern) ?? []), ';']) {
    if (!separator.test(token)) {
      words.push(token.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
      continue;
    }
    const [program = '', ...rest] = words.slice(words.findIndex((word) => !prefix.test(word)));
    const operand = rest.find((word, index) => !/^[-+]/.test(word) && !/^-\w*o$/.test(rest[index - 1] ?? ''));
    if (program === 'cd') folder = located(operand ?? '/');
    else if (shell.test(program) && operand) {
      const isCommand = /^-\w*c$/.test(rest[rest.indexOf(operand) - 1] ?? '');
      scripts.push(...(isCommand ? scriptsIn(operand, folder) : [located(operand)]));
    } else if (program.includes('/') && !prefix.test(program)) scripts.push(located(program));
    if (token === '(') outer.push(folder);
    if (token === ')') folder = outer.pop() ?? folder;
    words = [];
  }
  return scripts.filter((path) => !/^(\/|\.\.(\/|$)|\.$)|[$~<>]/.test(path));
}
