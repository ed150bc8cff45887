"""The rubrics service's tables."""

from snellen.runtime.database import load_queries

SQL = load_queries(__file__)
