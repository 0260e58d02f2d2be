"""Extract, then act: typed fields out of a document, a person's review, and a bot."""
