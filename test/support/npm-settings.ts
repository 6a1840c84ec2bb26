/** npm needs this machine's registry settings, which an empty environment would lose. */
export const npmSettings = Object.fromEntries(
  Object.entries(process.env).filter(([name]) =>
    /^(npm_config_(registry|cafile|userconfig)|NODE_EXTRA_CA_CERTS|https?_proxy)$/i.test(name),
  ),
);
