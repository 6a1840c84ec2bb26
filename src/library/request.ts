import * as z from 'zod/mini';
import { engineChoiceSchema, networks } from '../schema/spec.ts';

const text = z.string();
const texts = z.array(text);
const textMap = z.record(text, text);

/** Each key but `prompt` is a flag of `codeflower task`, which judges the values. */
export const requestSchema = z.partial(
  z.strictObject({
    prompt: text,
    continue: text,
    skipReport: z.boolean(),
    check: texts,
    checkScript: texts,
    onFinish: text,
    agent: text,
    model: text,
    effort: text,
    option: textMap,
    input: texts,
    output: texts,
    code: texts,
    clone: z.boolean(),
    include: texts,
    skills: texts,
    bind: texts,
    project: text,
    state: text,
    config: text,
    maxRounds: z.number(),
    timeout: text,
    timeLimit: text,
    maxCost: z.number(),
    maxTokens: z.number(),
    maxWait: text,
    checkTimeout: text,
    stallTimeout: text,
    retryTimeout: text,
    engine: engineChoiceSchema,
    image: text,
    imageTag: text,
    cpus: z.number(),
    memory: text,
    gpus: text,
    env: texts,
    secret: texts,
    setup: texts,
    condaEnv: text,
    engineArg: texts,
    network: z.enum(networks),
    isolateNetwork: z.boolean(),
    allowlist: text,
    allow: texts,
  }),
);
export type TaskRequest = z.infer<typeof requestSchema>;

/** With `=`, so that no value can pass for a flag. */
export function flagsOf(request: Record<string, TaskRequest[keyof TaskRequest]>): string[] {
  return Object.entries(request).flatMap(([key, value]) => {
    const flag = `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
    if (value === undefined || typeof value === 'boolean') return value ? [flag] : [];
    const isMap = typeof value === 'object' && !Array.isArray(value);
    const values = isMap ? Object.entries(value).map((pair) => pair.join('=')) : [value].flat();
    return values.map((each) => `${flag}=${each}`);
  });
}
