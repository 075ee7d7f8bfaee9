"""Help with writing grammars: the formatter, the language server and highlighting."""
