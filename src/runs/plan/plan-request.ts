import type { Entry } from '../../request/forms.ts';
import { type Layer, parseLayer, respelled, writtenIn } from '../../request/layers.ts';
import { flagOf, type SettingKey, settingKeys } from '../../request/request.ts';
import { messageOf } from '../../text/user-error.ts';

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
