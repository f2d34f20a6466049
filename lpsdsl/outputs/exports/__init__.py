"""A fit in the formats of other tools. See docs/exports.md."""
