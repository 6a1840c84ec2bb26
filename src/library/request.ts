import * as z from 'zod/mini';
import { type Entry, textsOf } from '../request/forms.ts';
import { flagOf, type SettingKey, settingsOf, settingTable } from '../request/request.ts';

const text = z.string();
const schemas = {
  switch: z.boolean(),
  text,
  number: z.number(),
  list: z.array(text),
  map: z.union([z.record(text, text), z.array(text)]),
};

/** Each key but `prompt` is a flag of `codeflower task`, which judges the values. */
export const requestSchema = z.strictObject(
  Object.fromEntries(
    settingsOf.task.map((key) => {
      const { shape, choices } = settingTable[key].form;
      return [key, z.optional(choices ? z.enum(choices) : schemas[shape])];
    }),
  ),
);
/** The build writes it out for users, from the schema. */
export type TaskRequest = Partial<Record<SettingKey, Entry>>;

/** With `=`, so that no value can pass for a flag. */
export function flagsOf(request: Record<string, Entry | undefined>): string[] {
  return Object.entries(request).flatMap(([key, value]) => {
    if (value === undefined || typeof value === 'boolean') return value ? flagOf(key) : [];
    return textsOf(value).map((each) => `${flagOf(key)}=${each}`);
  });
}
