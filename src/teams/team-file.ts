import * as z from 'zod/mini';
import { toDotPath } from 'zod/v4/core';
import { parseJsoncWithUniqueKeys } from '../text/jsonc.ts';
import { readTextFile } from '../text/text-file.ts';
import { messageOf, UserError } from '../text/user-error.ts';
import { namePatterns, nameRule } from './names.ts';
import presets from './presets.json' with { type: 'json' };

const anyText = z
  .string('must be text')
  .check(z.refine((text) => !/\p{Surrogate}/u.test(text), 'has half a character'));
const text = anyText.check(z.regex(/\S/, 'must not be empty'));
const name = (kind: 'team' | 'member') =>
  z.string('must be text').check(z.regex(namePatterns[kind], `must be ${nameRule(kind)}`));
const choices = {
  model: z.nullish(text),
  sandbox_mode: z.nullish(z.enum(['read-only', 'workspace-write'], 'must be read-only or workspace-write')),
};
const memberFields = {
  name: name('member'),
  focus: text,
  deliverable: text,
  lens: z.enum(['area', 'ownership', 'perspective'], 'must be area, ownership or perspective'),
  ...choices,
  instructions: z.nullish(anyText),
};
const notObject = 'must be an object';
const size = 'must be a list of 2 to 8 members';

export const teamSchema = z.object(
  {
    version: z.literal(1, 'must be the number 1'),
    name: name('team'),
    description: z.nullish(anyText),
    defaults: z.nullish(z.object(choices, notObject)),
    members: z.array(z.object(memberFields, notObject), size).check(z.minLength(2, size), z.maxLength(8, size)),
  },
  notObject,
);
export type Team = z.infer<typeof teamSchema>;
type ParsedTeam = { team: Team; warnings: string[] };

export async function readTeam(path: string): Promise<ParsedTeam> {
  return parseTeam(await readTextFile(path, 'The team file'), path);
}

export function parseTeam(source: string, label = 'The team'): ParsedTeam {
  let value: unknown;
  try {
    value = parseJsoncWithUniqueKeys(source);
  } catch (error) {
    throw new UserError(`${label} is not JSON: ${messageOf(error)}. Mend it there.`);
  }
  return validateTeam(value, label);
}

/** Its error lists each problem, with its path. */
export function validateTeam(value: unknown, label = 'The team'): ParsedTeam {
  const { data: team, error } = teamSchema.safeParse(value, { reportInput: true });
  const members: unknown[] = [fieldsOf(value).members].flat();
  const problems = [...(error?.issues.map(describeIssue) ?? []), ...repeatedNames(members)];
  const warnings = [
    ...unknownKeys('', value, { $schema: true, ...teamSchema.shape }),
    ...unknownKeys('defaults.', fieldsOf(value).defaults, choices),
    ...members.flatMap((member, index) => unknownKeys(`members[${index}].`, member, memberFields)),
  ];
  if (team && problems.length === 0) return { team, warnings };
  throw new UserError([`${label} is not a valid team:`, ...problems, ...warnings].join('\n  '));
}

function describeIssue({ path, input, message }: z.core.$ZodIssue): string {
  const place = toDotPath(path) || 'the whole';
  if (input === undefined && path.length === 0) return 'it is empty. "codeflower team init" writes one to start from';
  if (input === undefined) return `${place}: is missing, and ${message}`;
  return `${place}: ${message}${input && typeof input === 'object' ? '' : ` (it is ${JSON.stringify(input).slice(0, 60)})`}`;
}

function repeatedNames(members: unknown[]): string[] {
  const names = members.map((member) => fieldsOf(member).name);
  return names.flatMap((each, index) =>
    each && names.indexOf(each) < index
      ? `members[${index}].name: repeats that of members[${names.indexOf(each)}]`
      : [],
  );
}

/** No error, since files with keys of their own exist. But a misspelt sandbox_mode must not pass unseen. */
function unknownKeys(prefix: string, value: unknown, known: object): string[] {
  const unknown = Object.keys(fieldsOf(value)).filter((key) => !Object.hasOwn(known, key));
  return unknown.map((key) => `${prefix}${key}: is not a known key, and is passed over`);
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return z.record(z.string(), z.unknown()).safeParse(value).data ?? {};
}

/** They name no model, so that each suits any agent. */
export function presetTeam(name: string): Team {
  const preset = presets.find((each) => each.name === name);
  if (preset) return validateTeam(preset).team;
  throw new UserError(`There is no preset "${name}". Choose from: ${presets.map((each) => each.name).join(', ')}.`);
}
