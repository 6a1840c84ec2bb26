import type { ProjectFlags } from '../config/project.ts';
import type { LedTeam, Network, Settings, Source } from '../schema/spec.ts';

/** The flags of `codeflower task`, with their values parsed. What was not given is absent. */
export interface TaskRequest extends EngineFlags, ProjectFlags {
  agent?: string;
  allow?: string[];
  allowlist?: string;
  bind?: string[];
  check?: string[];
  checkScript?: string[];
  checkTimeout?: number;
  clone?: boolean;
  code?: string[];
  condaEnv?: string;
  config?: string;
  continue?: string;
  cpus?: number;
  effort?: string;
  engineArg?: string[];
  env?: Settings['variables'];
  gpus?: string;
  include?: string[];
  input?: string[];
  isolateNetwork?: boolean;
  maxCost?: number;
  maxRounds?: number;
  maxTokens?: number;
  maxWait?: number;
  memory?: number;
  model?: string;
  /** No flag: `shell` needs no credential. */
  needsNoModel?: boolean;
  network?: Network;
  onFinish?: string;
  option?: Settings['options'];
  output?: string[];
  /** No flag: a proposal has fixed what --clone starts from. */
  pinned?: Source;
  prompt?: string;
  retryTimeout?: number;
  secret?: string[];
  setup?: string[];
  skills?: string[];
  skipReport?: boolean;
  stallTimeout?: number;
  /** No flag: `team run` sets it. */
  team?: LedTeam;
  timeLimit?: number;
  timeout?: number;
}

export interface EngineFlags {
  engine?: Settings['engine'];
  image?: string;
  imageTag?: string;
}
