"""Scores, ratings and their intervals. Deterministic, on NumPy alone, and never NaN or infinite."""
