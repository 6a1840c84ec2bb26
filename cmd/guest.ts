const [command, ...words] = process.argv.slice(2);

if (command === '--serve') void import('../src/guest/open.ts').then(({ open }) => open());
else void import('../src/guest/agent-command.ts').then(({ agentCommand }) => agentCommand(command, words));
