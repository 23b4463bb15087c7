"""All that sees private rows on the way to a paid summary. Each statistic proves its bound."""
