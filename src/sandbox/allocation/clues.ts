import { readFileSync, statSync } from 'node:fs';
import { hostname } from 'node:os';
import * as z from 'zod/mini';
import { askProgram } from '../engines/ask-program.ts';

const amountSchema = z.coerce.number().check(z.positive());

/** A scheduler's value that makes no sense counts as absent: it must not keep a task from running. */
export function amount(text: string | undefined, unit = 1): number | undefined {
  const { data } = amountSchema.safeParse(text);
  return data && data * unit <= Number.MAX_SAFE_INTEGER ? Math.ceil(data * unit) : undefined;
}

/** Such as `4gb` or `1.5G`. */
export function bytesOf(text = ''): number | undefined {
  const [, number, unit = ''] = /^([\d.]+)([kmgt]?)b?$/i.exec(text) ?? [];
  return amount(number, 1024 ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase()));
}

/** Seconds, or `H:M:S`. */
export function clockMs(text = ''): number | undefined {
  return amount(String(text.split(':').reduce((sum, field) => sum * 60 + Number(field), 0)), 1_000);
}

export function deviceList(text = ''): string[] {
  return text.split(/[\s,]+/).filter((id) => /^(\d+|(GPU|MIG)-[\w/-]+)$/.test(id));
}

/** The value in a line `NAME = VALUE`, as PBS and HTCondor write them. */
export function attribute(text: string | undefined, name: string): string | undefined {
  const prefix = `${name.toLowerCase()} = `;
  const line = text?.split('\n').find((candidate) => candidate.trim().toLowerCase().startsWith(prefix));
  return line?.trim().slice(prefix.length).replaceAll('"', '');
}

export function endOf(start: number | undefined, limitMs: number | undefined): number | undefined {
  return start && limitMs ? start + limitMs : undefined;
}

/** Undefined when the scheduler gives no answer. */
export function ask(program: string, words: string[], env: NodeJS.ProcessEnv): Promise<string | undefined> {
  return askProgram(program, words, { env, timeout: 15_000 }).catch(() => undefined);
}

export function textOf(file = ''): string | undefined {
  try {
    return readFileSync(file, 'utf8');
  } catch {
    return undefined;
  }
}

/** A file that the scheduler writes for a job tells when the job began. */
export function writtenAt(file = ''): number | undefined {
  try {
    return Math.floor(statSync(file).mtimeMs);
  } catch {
    return undefined;
  }
}

/** Each start of a job is a new session of processes. */
export function sessionName(): string {
  return `${hostname()} ${textOf('/proc/self/stat')?.split(') ').at(-1)?.split(' ')[3]}`;
}
