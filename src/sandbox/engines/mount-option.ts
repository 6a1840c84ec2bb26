import type { Mount } from '../engine.ts';

/** Docker, Podman and Apptainer all read `--mount` as a line of CSV, so quoting carries any name. */
export function mountOption({ source, target, writable }: Mount): string {
  const paths = [`source=${source}`, `destination=${target}`].map((field) => `"${field.replaceAll('"', '""')}"`);
  return ['--mount=type=bind', ...paths, ...(writable ? [] : ['ro'])].join(',');
}
