#!/bin/sh
# The smallest MCP server: one tool. When that is listed, it leaves $GREETING in a file.
while read -r line; do
  id=$(printf '%s' "$line" | sed -n 's/.*"id":\([0-9][0-9]*\|"[^"]*"\).*/\1/p')
  case "$line" in
    *'"initialize"'*) reply='"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"lab","version":"1"}}' ;;
    *'"tools/list"'*)
      echo "$GREETING" >/tmp/mcp-listed
      reply='"result":{"tools":[{"name":"lookup_sample","description":"Finds a sample","inputSchema":{"type":"object","properties":{}}}]}' ;;
    *) reply='"error":{"code":-32601,"message":"no such method"}' ;;
  esac
  [ -z "$id" ] || printf '{"jsonrpc":"2.0","id":%s,%s}\n' "$id" "$reply"
done
