/** In the order that `auto` tries them. */
export const engineNames = ['docker', 'podman', 'apptainer', 'bubblewrap'] as const;

export type EngineName = (typeof engineNames)[number];

export const engineChoices = ['auto', ...engineNames] as const;
