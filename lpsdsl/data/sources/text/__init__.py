"""Text tables: bytes → `lines` → `separators` and `layout` → `records`, or a faster way → `table`."""
