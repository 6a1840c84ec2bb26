const [command, ...words] = process.argv.slice(2);

if (command === '--serve') void import('../src/guest/serve.ts').then(({ serve }) => serve());
else void import('../src/guest/agent-command.ts').then(({ agentCommand }) => agentCommand(command, words));
