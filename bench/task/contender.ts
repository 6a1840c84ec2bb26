import type { Readable, Writable } from 'node:stream';
import type { Testbed } from './testbed.ts';

export interface Contender {
  name: string;
  /** Its command is a Node process that stays for the whole task. */
  hasSupervisor: boolean;
  /** Not timed. */
  prepare(setting: Setting): Promise<Start>;
}

export interface Setting extends Testbed {
  /** Empty, and removed after the run. */
  home: string;
  modelUrl: string;
  rounds: number;
}

export interface Start {
  command: [program: string, ...words: string[]];
  /** Default: the home. */
  directory?: string;
  environment?: Record<string, string>;
  /** Added to the last round's shell call. */
  lastCommand?: string;
  converse?(input: Writable, output: Readable): void;
  /** Throws unless the contender's own records agree that it did the work. */
  verify?(): void;
}

export const prompt = 'Run one shell command.';
export const apiKey = 'sk-ant-made-up-key-for-the-scripted-model';
export const systemPath = '/usr/local/bin:/usr/bin:/bin';

/** For those who start Claude Code without codeflower, which sets the same switches. */
export function claudeEnvironment(modelUrl: string): Record<string, string> {
  return {
    ANTHROPIC_BASE_URL: modelUrl,
    ANTHROPIC_API_KEY: apiKey,
    IS_SANDBOX: '1',
    CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: '1',
  };
}
