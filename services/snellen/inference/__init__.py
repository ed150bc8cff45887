"""Private. Gets answers from models."""
