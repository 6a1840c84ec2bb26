import fc from 'fast-check';
import { parse as parseToml } from 'smol-toml';
import { expect, test } from 'vitest';
import { parse as parseYaml } from 'yaml';
import { layoutOf, layouts } from '../../src/agents/layouts.ts';
import { resultIn } from '../../src/teams/lead.ts';
import { memberFiles, modelWarnings } from '../../src/teams/members.ts';
import { parseTeam, presetTeam, validateTeam } from '../../src/teams/team-file.ts';
import { UserError } from '../../src/text/user-error.ts';
import { awkward, teamWith } from './team-user.ts';

const seeded = { seed: 1, numRuns: 100 };

function definitionIn([name, text]: [string, string]) {
  if (name.endsWith('.toml')) return parseToml(text);
  const [, fields, developer_instructions] = /^---\n(.*?)---\n(.*)$/s.exec(text);
  return { ...parseYaml(fields), developer_instructions };
}

test('each problem is listed with its path', () => {
  const team = teamWith(
    { lens: 'side', focus: ' ', 'sandbox-mode': 'x' },
    { name: 'ann', deliverable: undefined },
    { name: '../x' },
  );
  const lines = [
    /name: must be lower-case .*"..\/x"/,
    /members\[0\].focus: must not be empty/,
    /members\[0\].lens: must be area, ownership or perspective/,
    /members\[1\].deliverable: is missing/,
    /members\[1\].name: repeats that of members\[0\]/,
    /members\[0\].sandbox-mode: is not a known key/,
  ];
  for (const line of lines) expect(() => validateTeam(team)).toThrow(line);
  expect(() => validateTeam({ ...teamWith(), members: [] })).toThrow('2 to 8');
  expect(() => parseTeam('{\n"a": 1\n"b": 2}')).toThrow('comma expected in line 3');
});

test('nulls and keys of its own do not spoil a team', () => {
  const { team, warnings } = validateTeam(teamWith({ model: null, instructions: null, colour: 'red' }));
  expect([team.members.length, warnings]).toEqual([2, ['members[0].colour: is not a known key, and is passed over']]);
  for (const name of ['review-panel', 'swarm', 'pipeline']) expect(presetTeam(name).name).toBe(name);
});

test('any other text or value is refused in words', () => {
  const texts = fc.oneof(
    fc.string(),
    fc.json(),
    fc.jsonValue().map((members) => JSON.stringify({ ...teamWith(), members })),
  );
  fc.assert(
    fc.property(texts, (text) => void expect(() => parseTeam(text)).toThrow(UserError)),
    seeded,
  );
});

test('a name cannot leave its folder', () => {
  const names = fc.tuple(fc.constantFrom('', 'a'), fc.constantFrom('/', '..', '\\', '\n', '\0', ' '), fc.string());
  const property = fc.property(
    names.map((parts) => parts.join('')),
    (name) => {
      expect(() => validateTeam(teamWith({ name }))).toThrow('members[0].name');
      expect(() => validateTeam(teamWith({}, {}, { name }))).toThrow('name: must be');
    },
  );
  fc.assert(property, seeded);
});

test.each([...layouts.keys()])("a member's text survives in the file for %s, and adds no field", (agent) => {
  const fileOf = (text: string) => {
    const saved = JSON.stringify(teamWith({ focus: `<${text}>`, instructions: `[${text}]` }));
    return definitionIn(memberFiles(parseTeam(saved).team, layoutOf(agent))[0]);
  };
  const texts = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.string({ unit: fc.constantFrom(...awkward, '\0', '\r', '---') }),
  );
  const property = fc.property(texts, (text) => {
    const file = fileOf(text);
    expect(file.developer_instructions).toContain(`<${text}>`);
    expect(file.developer_instructions).toContain(`[${text}]`);
    expect(file.description).toMatch(/>$/);
    expect(Object.keys(file)).toEqual(Object.keys(fileOf('')));
  });
  fc.assert(property, { ...seeded, examples: [[awkward]] });
});

test.each([
  ['codex', 'gpt-5.4-mini', 'gpt-5.4-mini'],
  ['codex', 'opus', undefined],
  ['claude', 'opus', 'opus'],
  ['claude', 'gpt-5.4-mini', 'inherit'],
  ['opencode', 'openai/gpt-5.4-mini', 'openai/gpt-5.4-mini'],
  ['opencode', 'gpt-5.4-mini', undefined],
])('for %s the model %s becomes %s', (agent, model, written) => {
  const { team } = validateTeam(teamWith({}, {}, { defaults: { model } }));
  expect(definitionIn(memberFiles(team, layoutOf(agent))[0]).model).toBe(written);
  expect(modelWarnings(team, layoutOf(agent))).toHaveLength(model === written ? 0 : 1);
});

test.each([
  ['TEAM-RESULT: first\nmore\n  TEAM-RESULT: last\r\n', 'last'],
  ['**TEAM-RESULT:** two bugs', 'two bugs'],
  ['I will end with TEAM-RESULT: soon', undefined],
  ['TEAM-RESULT:\nnext line', undefined],
])('the result in %j is %j', (message, result) => expect(resultIn(message)).toBe(result));
