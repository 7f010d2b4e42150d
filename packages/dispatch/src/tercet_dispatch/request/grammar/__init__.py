"""The offline rule-based reader. Every word must take part in a statement that has exactly one reading."""

from tercet_dispatch.request.grammar.reader import READER, read_by_rules

__all__ = ["READER", "read_by_rules"]
