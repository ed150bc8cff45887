"""Private. The public door: gRPC, and JSON over HTTP."""
