import { existsSync } from 'node:fs';
import { basename } from 'node:path';
import type { Command } from 'commander';
import { agentIds } from '../../agents/catalog.ts';
import { loadConfig } from '../../config/config.ts';
import { searchScope } from '../../config/project.ts';
import { engineChoiceSchema } from '../../schema/spec.ts';
import { projectsIn, tasksIn } from '../../store/find-task.ts';
import { print } from '../../terminal/output.ts';
import { UserError } from '../../text/user-error.ts';
import { finishDefinition } from '../commands/when-used.ts';
import { outputModes } from '../flags.ts';
import { filterWords } from '../work/list.ts';

/** Both ask `codeflower complete`, so they never go out of date. With no answer they complete files. */
const scripts = new Map(
  Object.entries({
    bash: `_codeflower() {
  local word
  COMPREPLY=()
  while IFS= read -r word; do COMPREPLY+=("$word"); done < <(codeflower complete -- "\${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _codeflower codeflower`,
    zsh: `_codeflower() {
  local -a found
  found=(\${(f)"$(codeflower complete -- "\${(@)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _codeflower codeflower`,
  }),
);

export function completionCommand(shell: string): void {
  const script = scripts.get(shell);
  if (!script)
    throw new UserError(`There is no completion for "${shell}". Choose from: ${[...scripts.keys()].join(', ')}.`);
  print(script);
}

/** The last word is the one being typed. bash inserts an answer as it is, so only plain words are given. */
export async function completeCommand(program: Command, words: string[]): Promise<void> {
  const typed = words.at(-1) ?? '';
  const candidates = await candidatesFor(program, words.slice(0, -1), typed);
  for (const word of new Set(candidates)) if (word.startsWith(typed) && /^[\w.-]+$/.test(word)) print(word);
}

async function candidatesFor(command: Command, before: string[], typed: string): Promise<string[]> {
  await finishDefinition(command);
  const [first, ...rest] = before;
  const inner = command.commands.find((each) => each.name() === first);
  if (inner) return candidatesFor(inner, rest, typed);
  const help = command.createHelp();
  const optionOf = (word: string | undefined) =>
    command.options.find(({ long, short, required }) => required && word && [long, short].includes(word));
  const flagValue = (name: string): string | undefined =>
    before.findLast((_, index) => optionOf(before[index - 1])?.name() === name);
  const open = optionOf(before.at(-1));
  if (open) return open.argChoices ?? valuesOf(open.name() === 'continue' ? 'task' : open.name(), flagValue);
  if (typed.startsWith('-')) return help.visibleOptions(command).flatMap(({ long }) => long ?? []);
  if (command.commands.length > 0) return help.visibleCommands(command).map((each) => each.name());
  const position = before.filter((word, index) => !word.startsWith('-') && !optionOf(before[index - 1])).length;
  const argument =
    command.registeredArguments[position] ?? command.registeredArguments.find(({ variadic }) => variadic);
  // The words of `task` and `submit` are a request, and name no task.
  if (!argument || (argument.variadic && argument.name() === 'task')) return [];
  return valuesOf(argument.name() === 'tasks' ? 'task' : argument.name(), flagValue);
}

async function valuesOf(kind: string, flagValue: (name: string) => string | undefined): Promise<string[]> {
  const config = await loadConfig(flagValue('config'));
  const [project, state] = [flagValue('project'), flagValue('state')];
  const idsWith = (file: 'spec' | 'run'): string[] => {
    const tasks = tasksIn(searchScope({ ...(project && { project }), ...(state && { state }) }, config));
    return [...tasks].filter((task) => existsSync(task[file])).map(({ id }) => id);
  };
  switch (kind) {
    case 'agent':
      return agentIds(config);
    case 'engine':
      return engineChoiceSchema.options;
    case 'output-mode':
      return outputModes;
    case 'only':
      return filterWords;
    case 'shell':
      return [...scripts.keys()];
    case 'project':
      return projectsIn({ ...searchScope({}, config), otherProjects: () => [] }).map((path) => basename(path));
    case 'task':
      return ['last', ...idsWith('spec')];
    case 'run':
      return idsWith('run');
    default:
      return [];
  }
}
