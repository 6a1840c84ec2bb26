// The build adds this file to library.d.ts, with the imported types written out from their schemas.
import type { BoardNote, BoardState, BoardTask } from './board/records.ts';
import type { Team } from './team-file.ts';

export interface ParsedTeam {
  team: Team;
  /** One for each key that is not known. */
  warnings: string[];
}

export interface TeamPlace {
  /** Default: codex. */
  agent?: string;
  /** Default: user. */
  scope?: 'user' | 'project';
  /** The agent's own folder, in place of the usual one. */
  agentHome?: string;
  /** The project's root. Default: the current folder. */
  cwd?: string;
}

export interface TeamInstallOptions extends TeamPlace {
  force?: boolean;
  dryRun?: boolean;
}

export interface TeamChanges {
  changes: { file: string; action: 'added' | 'updated' | 'replaced' | 'unchanged' | 'kept' | 'removed' | 'restored' }[];
  warnings: string[];
}

export interface InstalledTeam {
  name: string;
  files: { file: string; state: 'intact' | 'changed' | 'missing' }[];
}

export interface TeamFinding {
  check: string;
  level: 'ok' | 'note' | 'failed';
  text: string;
}

export interface Claimant {
  actor: string;
  /** Default: 900. */
  leaseSec?: number;
}

export interface Board {
  directory: string;
  /** Starts the board, or gives it a new goal. Its tasks and notes stay. */
  init(goal: string): Promise<BoardState>;
  state(): BoardState;
  finish(status: 'ok' | 'partial'): Promise<BoardState>;
  bind(member: string, to: { agentId: string; nickname?: string }): Promise<BoardState>;
  tasks(): BoardTask[];
  add(task: { title: string; detail?: string; dependsOn?: string[] }): Promise<BoardTask>;
  /** Without an ID, the first task that is ready. */
  claim(id: string | undefined, by: Claimant): Promise<BoardTask>;
  renew(id: string, by: Claimant): Promise<BoardTask>;
  complete(id: string, by: { actor: string; result?: string; meta?: unknown }): Promise<BoardTask>;
  fail(id: string, by: { actor: string; result?: string; meta?: unknown }): Promise<BoardTask>;
  reopen(id: string, by: { actor: string }): Promise<BoardTask>;
  /** Opens the tasks whose lease has run out, and returns all tasks. */
  reclaim(): Promise<BoardTask[]>;
  notes(only?: { task?: string }): BoardNote[];
  note(note: { actor: string; text: string; kind?: BoardNote['kind']; task?: string }): Promise<BoardNote>;
}

export interface TeamHelpers {
  read(path: string): Promise<ParsedTeam>;
  validate(value: unknown): ParsedTeam;
  preset(name: string): Team;
  leaderPrompt(team: Team, goal: string, options?: { stateDir?: string }): string;
  install(team: Team, options?: TeamInstallOptions): TeamChanges;
  uninstall(name: string, options?: TeamInstallOptions): TeamChanges;
  installed(place?: TeamPlace): InstalledTeam[];
  doctor(options?: TeamPlace & { stateDir?: string }): Promise<TeamFinding[]>;
  board(team: string, stateDir?: string): Board;
}
