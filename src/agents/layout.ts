/** Where an agent looks for what a person adds to it. Only installers load this. */
export interface AgentLayout {
  /** Below a project's root. */
  project: { skills: string; subagents: string; mcp: McpLayout };
  user: { skills: UserFolder; subagents: UserFolder };
}

export interface UserFolder {
  /** The agent's own folder, below the home. */
  root: string;
  /** A variable that moves the root, and what is added to its value. */
  moved?: { variable: string; below?: string };
  /** Below the root. */
  folder: string;
}

export interface McpLayout {
  /** The first that exists is the one to edit, else the first. */
  files: [string, ...string[]];
  /** The table that holds a server by its name. */
  table: string;
  entry(server: LocalServer): Record<string, unknown>;
}

export interface LocalServer {
  command: string;
  args: string[];
  /** Variables that the server needs, for an agent that passes on only those that are named. */
  variables: string[];
}
