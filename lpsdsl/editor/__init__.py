"""The language for editors: a Pygments lexer, and a language server. Both only present `language.outline`."""
