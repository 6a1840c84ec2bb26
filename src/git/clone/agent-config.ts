import { posix } from 'node:path';
import type { RawPath } from '../raw-path.ts';

/** Matches what Claude Code, Codex, OpenCode or dsh would load from a repository, at any depth. */
export const agentConfigPattern =
  /(^|\/)((claude(\.local)?|agents(\.override|\.local)?|context)\.md|\.mcp\.json|opencode\.jsonc?|\.(claude|codex|agents|opencode|dsh))(\/|$)/i;

const settingsPattern = /\.(jsonc?|toml|ya?ml)$/i;
const ownFolder = /(^|\/)\.(claude|codex|agents|opencode|dsh)\/.*/i;

/** Code is taken as it is. Any other file may be settings or instructions. */
export function isReadForNames(path: RawPath): boolean {
  return !/\.([cm]?[jt]sx?|py|sh|png|jpe?g|gif|svg|pdf|zip)$/i.test(path);
}

/** Where each name in a file of an agent's may lead, relative to the top. Most of them lead nowhere. */
export function pathsNamedIn(path: RawPath, text: string): { imports: RawPath[]; programs: RawPath[] } {
  const [folder, project] = [posix.dirname(path), path.replace(ownFolder, '')];
  const commandPlaces = ['.', folder, project === path ? '.' : project || '.'];
  const from = (places: RawPath[], names: string[]): RawPath[] =>
    [...new Set(places)].flatMap((place) => names.map((name) => `${place}/${name}`));
  if (settingsPattern.test(path)) {
    // A rule such as Edit(src/main.ts) names the work, and loads nothing.
    const withoutRules = text.replace(/"[A-Z]\w*\((?:[^"\\]|\\.)*\)"/g, '');
    return { imports: [], programs: from(commandPlaces, wordsOf(withoutRules)) };
  }
  const prose = text.replace(/^ *```[\s\S]*?^ *```|`[^`\n]*`/gm, '');
  const imports = [...prose.matchAll(/(?<![\w])@((?:\\ |[^ \t\r\n#])+)/g)].flatMap(([, name = '']) =>
    [name, name.replace(/[.,;:!?)*_]+$/, '')].map((each) => each.replaceAll('\\ ', ' ')),
  );
  // A skill or a subagent can have hooks in its front matter.
  const commands = /^---\r?\n[\s\S]*?\n---/.exec(text)?.[0].match(/\bcommand:.*/g) ?? [];
  return { imports: from([folder], imports), programs: from(commandPlaces, commands.flatMap(wordsOf)) };
}

/** A variable or a $(command) at the start of a path stands for the top, whose slash is then harmless. */
function wordsOf(text: string): string[] {
  const bare = text.replace(/\$(\w+|\{[^}]*\}|\([^)]*\))|\\[nt]/g, ' ');
  const words = bare.split(/[ \t\r\n"'`\\,;:=&|<>(){}[\]]+/);
  const quoted = bare.split(/\\?["']/).map((part) => part.trim());
  return [...new Set([...words, ...quoted])].filter((word) => /^[^\n]*[./][^\n]*$/.test(word));
}
