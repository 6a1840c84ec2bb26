import { masked } from '../network/mask.ts';
import type { Settings } from '../schema/spec.ts';

/** The values of --secret, longest first, so that one inside another leaves no part of it. */
export function secretValues({ secrets }: Settings): string[] {
  return secrets.map((name) => process.env[name]?.trim() ?? '').sort((a, b) => b.length - a.length);
}

/** The same value, with each secret masked in all its text. */
export function withoutSecrets<Value>(value: Value, settings: Settings): Value {
  if (settings.secrets.length === 0) return value;
  const hide = (text: string): string =>
    secretValues(settings).reduce((rest, secret) => masked(rest, secret, '[secret]'), text);
  return JSON.parse(JSON.stringify(value), (_, field) => (typeof field === 'string' ? hide(field) : field));
}
