"""Private. Benchmarks, items, rubrics and images."""
