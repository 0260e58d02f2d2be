"""Row tasks: one agent, one instruction, one row."""
