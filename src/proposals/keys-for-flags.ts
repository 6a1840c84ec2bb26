const keys = new Map(
  Object.entries({
    '--agent': 'agent',
    '--allow': 'sandbox.allow',
    '--bind': "config.yaml's binds",
    '--code': 'code',
    '--engine': 'sandbox.engine',
    '--env': 'sandbox.env',
    '--gpus': 'gpus',
    '--image': 'sandbox.image',
    '--input': 'sandbox.inputs',
    '--isolate-network': 'sandbox.isolate_network',
    '--max-cost': 'limits.cost',
    '--max-tokens': 'limits.tokens',
    '--network': 'sandbox.network',
    '--output': 'outputs',
    '--secret': 'sandbox.secrets',
    '--timeout': 'limits.time',
    '"task --clone"': 'a task with "clone"',
  }),
);

/** A proposal is checked by the code that checks a command line, but whoever wrote it has no flags. */
export function withKeysForFlags(message: string): string {
  // A whole command at the end of a line is for a person's terminal, so it keeps its flags.
  return message.replace(/: codeflower .*|"task --clone"|(?<!\S)--[a-z-]+/g, (flag) => keys.get(flag) ?? flag);
}
