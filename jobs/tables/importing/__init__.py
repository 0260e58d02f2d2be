"""From a spreadsheet, as people save it, to rows."""
