import { basename } from 'node:path';
import type { Metafile } from 'esbuild';

const main = 'cmd/main.ts';
const task = 'src/cli/start/task.ts';

/**
 * Each start that is timed, as the modules that it loads in turn. Loading their many small imports one by one is slower,
 * and calls Node's validators so often that V8 starts its optimizing compiler, which takes 4 MB.
 */
const starts = [
  [main, task, 'src/sandbox/channel.ts', 'src/task/sandbox/site.ts'],
  [main, task, 'src/sandbox/engines/docker/connect.ts', 'src/sandbox/engines/docker/docker-engine.ts'],
  [main, task, 'src/text/yaml-text.ts', 'src/config/config-schema.ts'],
  [main, task, 'src/agents/claude/session.ts'],
  [main, 'src/cli/team/program.ts'],
  [main, 'src/cli/mcp.ts'],
  [main, 'src/cli/work/list.ts'],
];

/** For each of those modules: all that it imports, and that those before it have not loaded. */
export function companionsOf({ outputs }: Metafile): Map<string, string[]> {
  const nameOf = (path: string): string => `./${basename(path)}`;
  const companions = new Map<string, string[]>();
  for (const start of starts) {
    const loaded = new Set<string>();
    for (const source of start) {
      const entry = Object.keys(outputs).find((path) => outputs[path]?.entryPoint === source);
      if (!entry) throw new Error(`${source} is no longer loaded by a dynamic import. Mend scripts/companions.ts.`);
      const needed = new Set([entry]);
      for (const path of needed) {
        loaded.add(path);
        for (const { kind, external, path: other } of outputs[path]?.imports ?? [])
          if (kind === 'import-statement' && !external && !loaded.has(other)) needed.add(other);
      }
      companions.set(nameOf(entry), [...needed].slice(1).map(nameOf));
    }
  }
  return companions;
}
