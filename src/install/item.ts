export type Item = WholeFile | Entry;

export interface WholeFile {
  /** Below the root, with forward slashes. */
  path: string;
  content: string;
}

/** One entry of a file that is otherwise the user's. A name that ends in .toml means TOML, any other JSON or JSONC. */
export interface Entry {
  path: string;
  /** Such as ['mcp_servers', 'codeflower']. */
  key: string[];
  value: Record<string, unknown>;
}

export interface Place {
  path: string;
  key?: string[] | undefined;
}

export function describePlace({ path, key }: Place): string {
  return key ? `${key.join('.')} in ${path}` : path;
}
