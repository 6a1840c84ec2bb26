import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { readTextFile } from '../../text/text-file.ts';
import { UserError } from '../../text/user-error.ts';
import { nameSome } from '../../text/wording.ts';

export function specPath(id: string): string {
  if (!/^[A-Za-z][A-Za-z0-9_-]*-[0-9]+$/.test(id) || id.length > 100)
    throw new UserError(`"${id}" is not a story's ID. Give letters, a dash and a number, such as APP-12.`);
  return `specs/${id}.md`;
}

/** Refuses one that is not ready to be worked on. */
export async function readStorySpec(repository: string, id: string): Promise<string> {
  const file = join(repository, specPath(id));
  if (!existsSync(file))
    throw new UserError(`There is no ${file}. Write it from the template: codeflower story new ${id}`);
  const text = await readTextFile(file, 'The spec');
  const left = placeholdersIn(text);
  if (left.length > 0)
    throw new UserError(`${file} still has placeholders. Replace them:\n  ${nameSome(left, 10, '\n  ')}`);
  if (!/^\W*acceptance criteria\b.*\n(\s|^#{3}.*)*[^#\s]/im.test(text))
    throw new UserError(`${file} has no acceptance criteria. List them under the heading "## Acceptance criteria".`);
  return text;
}

/** Words in angle brackets, and lines that say only TODO or TBD. Code, tags, types and addresses are none. */
export function placeholdersIn(text: string): string[] {
  const blanked = (code: string): string => code.replace(/[^\n]+/g, 'code');
  const prose = text.replace(/^ {0,3}(```|~~~)[\s\S]*?^ {0,3}\1|<!--[\s\S]*?-->|`[^`\n]+`/gm, blanked);
  return prose.split('\n').flatMap((line, index) => {
    const [found] =
      /(?<!\w)<(?:[A-Z_]{2,}|[A-Za-z][\w,'"-]* [^<>=]*[^<>=/ ])>|(?<=^\W*)(?:TO[D]O|TBD)(?=\W*$)/.exec(line) ?? [];
    return found ? `line ${index + 1}: ${found}` : [];
  });
}
