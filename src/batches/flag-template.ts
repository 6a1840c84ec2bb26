import { UserError } from '../text/user-error.ts';
import type { Sheet } from './sheet.ts';
import { compileTemplate, type Template } from './template.ts';

/** What all rows share, since it is checked or fetched once, or decides what a sandbox may reach. */
const sameForAll = /^--(agent|config|project|state|engine|image|image-tag|secret|network|allowlist|allow)$/;
/** The rows of an array share one request to Slurm. */
const sameForArray = /^--(cpus|memory|gpus)$/;
const commands = /^--(check|setup|on-finish|engine-arg)$/;
const paths = /^--(input|output|code|include|skills|bind|conda-env|check-script)$/;
const assignments = /^--(env|option)$/;

/** Needs no quotes, so it is one word inside any quotes, and in a command that starts another shell. */
const plainWord = /^(?!-)[\p{L}\p{M}\p{N}_@%+:./-]+$/u;

/** The value of one flag. It is filled in after the command line has been split, so no cell can add a flag. */
export function compileFlag(flag: string, source: string, sheet: Sheet, isArray: boolean): Template {
  const [lead = '', ...rest] = source.split('{{');
  if (rest.length > 0 && (sameForAll.test(flag) || (isArray && sameForArray.test(flag))))
    throw new UserError(`${flag} must be the same for all rows. Give it a value with no {{column}}.`);
  if (rest.length > 0 && assignments.test(flag) && !lead.includes('='))
    throw new UserError(`${flag} can take only its value from a cell. Write it as NAME={{column}}.`);
  return compileTemplate(source, flag, sheet, (cell, column) => {
    const problem = problemOf(flag, cell, lead === '', column);
    if (problem) throw new UserError(`the cell "${cell}" of the column "${column}" ${problem}`);
  });
}

function problemOf(flag: string, cell: string, mayBeWhole: boolean, column: string): string | undefined {
  if (flag === '--env') return undefined;
  // /data/{{sample}} would be all of /data.
  if (cell === '')
    return `is empty, and ${flag} needs it. Fill it in, or put the value inside {{#if ${column}}}…{{/if}}.`;
  if (commands.test(flag) && !plainWord.test(cell)) {
    const cure = /check|setup/.test(flag)
      ? `Give --env 'CELL={{${column}}}', and write "$CELL" in the command.`
      : 'Use a column of plain words.';
    return `could be read as syntax or as a flag in ${flag}. ${cure}`;
  }
  if (flag === '--bind' && cell.includes(':')) return 'has a colon, which would change the mount. Use --input.';
  if (paths.test(flag) && !mayBeWhole && (/^[./]+$/.test(cell) || cell.split('/').includes('..')))
    return `would not lead into the folder that ${flag} names. Give a plain name.`;
  return undefined;
}
