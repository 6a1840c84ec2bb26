import * as z from 'zod/mini';
import type { TaskRequest } from '../request/request.ts';
import { UserError } from '../text/user-error.ts';
import { compileFlag } from './flag-template.ts';
import { rowError, type SheetRow, sheetSchema } from './sheet.ts';
import { compileTemplate } from './template.ts';

const givenFlagSchema = z.object({ flag: z.string(), value: z.optional(z.string()) });
/** A flag of `task` as it was typed. A switch has no value. */
export type GivenFlag = z.infer<typeof givenFlagSchema>;
export type ParseFlags = (given: GivenFlag[]) => TaskRequest;

export const orderSchema = z.object({
  sheet: sheetSchema,
  prompt: z.string(),
  flags: z.array(givenFlagSchema),
  jobs: z.int(),
  isArray: z.boolean(),
  maxTotalCostUsd: z.optional(z.number()),
});
/** What the user asked of a batch. */
export type Order = z.infer<typeof orderSchema>;

/** One task's request. */
export interface Row extends Omit<SheetRow, 'cells'> {
  prompt: string;
  flags: TaskRequest;
  /** The values of --env that come from cells. */
  cellVariables: string[];
  /** The flags that name a column. */
  cellFlags: string[];
}

/** Returns the function that fills a row's cells into the prompt and the flags. */
export function compileOrder({ sheet, prompt, flags, isArray }: Order, parse: ParseFlags): (row: SheetRow) => Row {
  const promptOf = compileTemplate(prompt, '--prompt', sheet);
  const templates = flags.map(({ flag, value }) => ({
    flag,
    source: value,
    fill: value === undefined ? undefined : compileFlag(flag, value, sheet, isArray),
  }));
  const cellFlags = flags.flatMap(({ flag, value }) => (value?.includes('{{') ? flag : []));
  return ({ cells, ...row }) => {
    try {
      const filled = templates
        .map(({ flag, source, fill }) => ({ flag, source, value: fill?.(cells) }))
        // An {{#if}} has left this one out.
        .filter(({ source, value }) => value !== '' || source === '');
      const text = promptOf(cells).trim();
      if (!text) throw new UserError('its prompt is empty. Say in plain words what the agent should do.');
      const cellVariables = filled.flatMap(({ flag, source, value = '' }) =>
        flag === '--env' && value !== source ? value : [],
      );
      return { ...row, prompt: text, flags: parse(filled), cellVariables, cellFlags };
    } catch (error) {
      throw rowError(sheet, row, error);
    }
  };
}
