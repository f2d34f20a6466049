"""A fit in the formats of other tools. See docs/exports.md."""

from lpsdsl.outputs.exports.formats import Export, export

__all__ = ["Export", "export"]
