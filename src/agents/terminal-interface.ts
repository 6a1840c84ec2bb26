import { sandboxPaths } from '../paths/sandbox-paths.ts';
import type { Channel } from '../sandbox/channel.ts';
import { readLimited } from '../streams/read-limited.ts';

/** An agent's own interface, set up as its driver would set it up, and ready to start. */
export interface TerminalInterface {
  command: string[];
  variables: Record<string, string>;
  /** The ID of the conversation that was last written to. */
  latestConversation(): Promise<string | undefined>;
  /** Copies what the agent keeps on local disk into its home. */
  save?(): Promise<void>;
}

const uuidAtEnd = /([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl$/;

/** For an agent that keeps each conversation in a file whose name ends in its ID. `pattern` is below its home. */
export async function latestConversationFile(channel: Channel, pattern: string): Promise<string | undefined> {
  const command = ['/bin/sh', '-c', `ls -t ${pattern}`];
  const { stream } = channel.spawn({ command, directory: sandboxPaths.home, environment: { PATH: '/usr/bin:/bin' } });
  const listing = (await readLimited(stream.end(), 1 << 20)).toString();
  return listing.split('\n').flatMap((path) => uuidAtEnd.exec(path)?.[1] ?? [])[0];
}
