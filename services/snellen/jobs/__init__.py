"""Private. Jobs, their plans, and named endpoints."""
