import * as z from 'zod/mini';
import type { Entry } from '../../request/forms.ts';
import { type Layer, parseLayer, respelled, writtenIn } from '../../request/layers.ts';
import { flagOf, type SettingKey, settingKeys } from '../../request/request.ts';
import { engineChoiceSchema, networks } from '../../schema/spec.ts';
import { mapError } from '../../text/map-error.ts';
import { messageOf, UserError } from '../../text/user-error.ts';

/** The `agent` of a participant that is the conversation which proposed the run. */
export const clientAgent = 'host';

export const stepKinds = [
  'draft',
  'propose',
  'synthesize',
  'agree',
  'implement',
  'check',
  'review',
  'fix',
  'ask',
] as const;

export const text = z.string('must be text').check(z.regex(/\S/, 'is empty'));
export const texts = z.array(text, 'must be a list');
const name = z
  .string('must be a name')
  .check(z.regex(/^[A-Za-z][\w-]{0,39}$/, 'must be a name of letters, digits, "-" and "_"'));
const names = z.union([name, z.array(name)], 'must be a name, or a list of names');
const variableName = z.string().check(z.regex(/^[A-Za-z_]\w*$/, "must be a variable's name"));
export const yesOrNo = z.boolean('must be true or false');

const participantSchema = map({
  agent: said(
    text,
    `claude, codex, opencode, one from config.yaml, or "${clientAgent}" for the conversation that proposes`,
  ),
  model: z.optional(text),
  effort: z.optional(text),
});
export type Participant = z.infer<typeof participantSchema>;

const stepSchema = map({
  id: said(z.optional(name), 'default: its kind'),
  kind: z.enum(stepKinds, `must be one of ${stepKinds.join(', ')}`),
  by: said(z.optional(names), 'one participant; several for propose, agree and review; none for check and ask'),
  needs: said(z.optional(names), 'earlier steps that it waits for and is told of (default: the one before)'),
  instructions: said(z.optional(text), 'what this step adds to the goal; for ask, the question'),
  passes: said(z.optional(count(10)), 'for agree and fix'),
  checks: said(z.optional(texts), "for check, in place of the plan's"),
  may_ask: said(z.optional(yesOrNo), 'whether the agent may put a question to the user, and wait'),
  review_again: said(z.optional(yesOrNo), 'for fix (default: true)'),
});
export type PlanStep = z.infer<typeof stepSchema>;

export const planSchema = map({
  goal: text,
  participants: z.record(name, participantSchema, 'must be a map of names to participants'),
  steps: z
    .array(stepSchema, 'must be a list of steps')
    .check(z.minLength(1, 'is empty'), z.maxLength(50, 'has more than 50 steps')),
  checks: said(z.optional(texts), 'commands that must exit 0 on a fresh checkout'),
  from_base: said(z.optional(texts), 'paths that checks get as the base commit has them'),
  source: z.optional(
    map({
      path: said(z.optional(text), 'the repository (default: the current folder)'),
      revision: z.optional(text),
      uncommitted: said(z.optional(yesOrNo), 'take changes to tracked files too (default: true without a revision)'),
      include: said(z.optional(texts), 'untracked paths to take'),
      base: said(z.optional(text), 'what a review compares with'),
    }),
  ),
  continue_from: said(z.optional(text), 'an earlier run, whose code and document this one starts from'),
  keep_code: said(z.optional(yesOrNo), "false leaves the earlier run's code out"),
  sandbox: z.optional(
    map({
      engine: z.optional(z.enum(engineChoiceSchema.options, `must be one of ${engineChoiceSchema.options.join(', ')}`)),
      image: z.optional(text),
      setup: said(z.optional(texts), 'commands to run before writers and checks, such as "npm ci"'),
      network: said(
        z.optional(z.enum(networks, `must be one of ${networks.join(', ')}`)),
        "open (the default) reaches other machines; host also this machine's own services",
      ),
      isolate_network: z.optional(yesOrNo),
      allow: z.optional(texts),
      inputs: said(z.optional(texts), 'folders to mount read-only'),
      env: said(
        z.optional(z.record(variableName, z.nullable(z.string('must be text; put it in quotes')))),
        "null takes the host's value",
      ),
      secrets: z.optional(z.array(variableName, 'must be a list')),
      cpus: z.optional(count(4096)),
      memory: z.optional(z.string('must be a number with a unit, such as 512M or 32G')),
    }),
  ),
  limits: z.optional(
    map({
      calls: said(z.optional(count(1000)), 'starts of an agent (default: 50)'),
      time: said(z.optional(z.string('must be a duration, such as 90m or 2h')), 'such as 90m'),
      cost: said(z.optional(z.number('must be US dollars').check(z.positive('must be above 0'))), 'US dollars'),
      tokens: z.optional(count(1e12)),
      passes: said(z.optional(count(10)), 'the most for any step (default: 3 for agree, 1 for fix)'),
    }),
  ),
  attachments: z.optional(
    z.array(
      map({
        name: z.string().check(z.regex(/^[^/\0.][^/\0]{0,99}$/, "must be a file's name")),
        content: z.string('must be text'),
      }),
    ),
  ),
});
export type RunPlan = z.infer<typeof planSchema>;

/** `label` says where the plan came from. */
export function parsePlan(value: unknown, label: string): RunPlan {
  return parseWith(planSchema, value, label);
}

export function parseWith<Value>(schema: z.ZodMiniType<Value>, value: unknown, label: string): Value {
  const parsed = schema.safeParse(value, { reportInput: true });
  if (parsed.success) return parsed.data;
  const problems = parsed.error.issues
    .slice(0, 10)
    .map(
      ({ path, message, input }) =>
        `${path.join('.') || 'it'} ${input === undefined && path.length > 0 ? 'is missing' : message}`,
    );
  throw new UserError(`${label}: ${problems.join('\n  ')}`);
}

export function map<Shape extends z.core.$ZodLooseShape>(shape: Shape) {
  return z.strictObject(shape, {
    error: mapError(shape, `must be a map with keys such as ${Object.keys(shape).slice(0, 3).join(', ')}`),
  });
}

export function count(most: number) {
  const error = `must be a whole number from 1 to ${most}`;
  return z.int(error).check(z.minimum(1, error), z.maximum(most, error));
}

/** For the JSON Schema that the model of an MCP client reads. */
export function said<Schema extends z.ZodMiniType>(schema: Schema, description: string): Schema {
  const copy = schema.clone();
  z.globalRegistry.add(copy, { description });
  return copy;
}

export function describeParticipant(name: string, { agent, model, effort }: Participant): string {
  const words =
    agent === clientAgent
      ? ['the host conversation']
      : [agent, model ?? 'its default model', effort && `effort ${effort}`];
  return `${name} (${words.filter(Boolean).join(', ')})`;
}

type Keys = Partial<Record<SettingKey, string>>;

const planKeys: Keys = {
  engine: 'sandbox.engine',
  image: 'sandbox.image',
  setup: 'sandbox.setup',
  network: 'sandbox.network',
  isolateNetwork: 'sandbox.isolate_network',
  allow: 'sandbox.allow',
  input: 'sandbox.inputs',
  env: 'sandbox.env',
  secret: 'sandbox.secrets',
  cpus: 'sandbox.cpus',
  memory: 'sandbox.memory',
  timeout: 'limits.time',
  maxCost: 'limits.cost',
  maxTokens: 'limits.tokens',
};

/** A setting must be named here before a proposal can carry it. None that runs a command on the host is. */
export const proposedKeys: Keys = {
  ...planKeys,
  agent: 'agent',
  model: 'model',
  effort: 'effort',
  code: 'code',
  clone: 'clone',
  output: 'outputs',
  check: 'checks',
  gpus: 'gpus',
  maxRounds: 'limits.rounds',
  time: 'slurm.time',
  partition: 'slurm.partition',
  account: 'slurm.account',
  maxJobs: 'slurm.jobs',
};

/** What a plan, or with `proposedKeys` a proposed task, asks for. Its schema has checked the form of each value. */
export function planLayer(plan: object, keys = planKeys): Layer {
  const entryAt = (path: string | undefined): unknown =>
    path?.split('.').reduce((value: unknown, name) => value && Reflect.get(value, name), plan);
  const written = writtenIn(settingKeys, (key) => entryAt(keys[key]) as Entry | undefined);
  return parseLayer(written, (key) => keys[key] ?? flagOf(key));
}

/** An error's message for whoever wrote a proposal, and so has no flags. */
export function proposalMessage(error: unknown): string {
  const others: Keys = { bind: "config.yaml's binds" };
  return messageOf(respelled(error, (key) => proposedKeys[key] ?? others[key] ?? flagOf(key)));
}
