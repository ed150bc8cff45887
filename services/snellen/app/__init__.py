"""Private. Wires roles into a process."""
