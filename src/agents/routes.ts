import type { Routes } from '../network/gateway.ts';

/** Anthropic's API. Claude Code's address has no /v1; that of most other clients does. */
export function messagesRoutes(prefix = ''): Routes {
  return { inference: [`${prefix}/messages`], auxiliary: [`POST ${prefix}/messages/count_tokens`] };
}

export const responsesRoutes: Routes = { inference: ['/responses', '/responses/compact'], auxiliary: [] };

export const completionsRoutes: Routes = { inference: ['/chat/completions'], auxiliary: [] };
